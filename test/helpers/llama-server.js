import { spawn } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { freePort } from './free-port.js';
import { until } from './stream.js';
import { folder } from './world.js';

/** Where .ci/install-llama-server puts it. */
const INSTALLED = fileURLToPath(new URL('../../.cache/llama.cpp/bin', import.meta.url));
const MISSING = 'it is missing. Install it with .ci/install-llama-server, which needs micromamba.';

/** Runs the real llama-server on the bytes of a model until the test ends, and returns its address. */
export async function runLlamaServer(model, contextSize) {
  const home = folder({ 'tiny.gguf': model });
  const port = await freePort();
  const flags = `--host 127.0.0.1 --port ${port} --offline --device none --threads 1 --parallel 1
    --ctx-size ${contextSize} --jinja --temp 0 --metrics`;
  const child = spawn('llama-server', ['--model', join(home, 'tiny.gguf'), ...flags.split(/\s+/)], {
    // Nothing else is passed on, since any LLAMA_ARG_ variable would act as a flag.
    env: { PATH: INSTALLED + delimiter + process.env.PATH, HOME: home, OMP_NUM_THREADS: '1' },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const closed = new Promise((resolve) => child.on('close', resolve));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
  });
  let output = '';
  child.stderr.on('data', (chunk) => {
    output += chunk;
  });
  child.on('error', (error) => {
    output = error.code === 'ENOENT' ? MISSING : error.message;
  });

  const url = `http://127.0.0.1:${port}`;
  const hasEnded = () => child.exitCode !== null || child.signalCode !== null;
  // It listens before the model is loaded, and answers 503 until then.
  const isReady = async () => (await fetch(`${url}/health`).catch(() => undefined))?.ok;
  await until(() => hasEnded() || isReady());
  if (hasEnded()) throw new Error(`llama-server did not start: ${output}`);
  return url;
}
