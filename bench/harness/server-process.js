import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../test/helpers/free-port.js';
import { get } from './client.js';

const PROBE = new URL('./probe.js', import.meta.url).href;
const PROFILE_FOLDER = fileURLToPath(new URL('../profiles', import.meta.url));
const START_TIMEOUT_MS = 30_000;
const STOP_TIMEOUT_MS = 15_000;
const KEY = 'sk-scripted-provider';
// Or a server would lose its optimised code while it waits for its turn, and so be slower among more contestants.
const STAY_WARM = '--no-memory-reducer';

const scratch = mkdtempSync(join(tmpdir(), 'stepstream-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));

/** Starts a contestant against the provider. With `profile`, it writes a CPU profile of that name as it ends. */
export async function startContestant(contestant, { providerUrl, dialect, profile, env: extraEnv }) {
  const { entry = contestant.entry, env: dialectEnv } = contestant.dialects?.[dialect] ?? {};
  const env = {
    ...(dialect === 'anthropic'
      ? { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: providerUrl }
      : { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: `${providerUrl}/v1` }),
    ...contestant.env,
    ...dialectEnv,
    ...(await contestant.freshEnv?.()),
    ...extraEnv,
  };
  const nodeFlags = profile
    ? ['--cpu-prof', `--cpu-prof-dir=${PROFILE_FOLDER}`, `--cpu-prof-name=${profile}.cpuprofile`]
    : [];
  return { ...(await startServer(entry, { env, nodeFlags })), contestant, providerUrl };
}

/** Starts a server with the probe in it, in an empty folder, and waits until it is healthy. */
export async function startServer(entry, { env = {}, nodeFlags = [] } = {}) {
  const port = await freePort();
  const folder = mkdtempSync(join(scratch, 'server-'));
  const log = openSync(join(folder, 'output.log'), 'w');
  const child = fork(entry, {
    cwd: folder,
    // Nothing is inherited, so that no real key, proxy or database of the caller's is ever used.
    env: { NODE_ENV: 'production', PORT: String(port), ...env },
    execArgv: ['--expose-gc', STAY_WARM, '--import', PROBE, ...nodeFlags],
    stdio: ['ignore', log, 'pipe', 'ipc'],
  });
  closeSync(log);
  const exited = once(child, 'exit');

  async function read(name) {
    if (!child.connected) throw new Error('The server has ended');
    child.send(name);
    const [reading] = await once(child, 'message');
    return reading;
  }

  const url = `http://127.0.0.1:${port}`;
  await waitUntilHealthy(url, child);
  child.stderr.on('data', (complaint) => process.stderr.write(complaint));
  return {
    url,
    folder,
    sqliteFile: join(folder, 'data', 'stepstream.db'),
    cpuMicroseconds: () => read('cpuMicroseconds'),
    memoryBytes: () => read('memoryBytes'),
    watchHeap: () => read('watchHeap'),
    peakHeap: () => read('peakHeap'),
    async stop() {
      if (child.connected) child.disconnect();
      const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
      await exited;
      clearTimeout(timer);
    },
  };
}

async function waitUntilHealthy(url, child) {
  // What a server says as it starts is of interest only if it fails to.
  let said = '';
  child.stderr.on('data', (piece) => {
    said += piece;
  });
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (;;) {
    try {
      return await get(`${url}/health`);
    } catch (cause) {
      if (child.connected && Date.now() < deadline) await sleep(50);
      else throw new Error(`${child.spawnargs.at(-1)} did not start\n${said}`, { cause });
    }
  }
}
