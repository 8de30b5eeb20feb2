import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { createServer } from '#built/app/index';
import { Api } from './api.js';
import { emptyDatabase } from './database.js';
import { startScriptedProvider } from './scripted-provider.js';
import { until } from './stream.js';

const CLI = fileURLToPath(new URL('../../dist/app/cli.js', import.meta.url));

/** A model of each dialect. */
export const MODELS = ['chat/m', 'responses/m', 'anthropic/m'];

export function folder(files = {}) {
  const path = mkdtempSync(join(tmpdir(), 'stepstream-'));
  onTestFinished(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), content);
  }
  return path;
}

/** A scripted model. The test fails if it had to refuse a request, as a real API would have. */
export async function scriptedModel(script) {
  const model = await startScriptedProvider(script);
  onTestFinished(async () => {
    await model.close();
    expect(model.refusals).toEqual([]);
  });
  const apiKey = 'sk-test-0123456789';
  model.providers = {
    chat: { api: 'chat', baseUrl: `${model.url}/v1`, apiKey, models: ['m'] },
    responses: { api: 'responses', baseUrl: `${model.url}/v1`, apiKey, models: ['m'] },
    anthropic: { baseUrl: model.url, apiKey, models: ['m'] },
  };
  /** The nth request's body as text, for asking what the model was told. */
  model.sent = (n) => JSON.stringify(model.requests.at(n).body);
  return model;
}

const BASE_ENV = { PORT: '0', DEFAULT_MODEL: 'chat/m', RATE_LIMIT_PER_MINUTE: '0', SHUTDOWN_GRACE_MS: '0' };

/** A server in this process, on a socket of its own. */
export async function serve(model, { env, providers, ...config } = {}) {
  const server = await createServer({
    env: { ...BASE_ENV, LOG_LEVEL: 'silent', DATABASE_URL: env?.DATABASE_URL ?? (await emptyDatabase()), ...env },
    providers: { ...model.providers, ...providers },
    ...config,
  });
  onTestFinished(() => server.close());
  return Object.assign(new Api(await server.listen()), { close: () => server.close() });
}

export async function world(script, options) {
  const model = await scriptedModel(script);
  return { model, api: await serve(model, options) };
}

/** The command line, as a process. */
export function launch(cwd, { env, args = [], nodeArgs = [], wrapper = [] } = {}) {
  const [command, ...rest] = [...wrapper, process.execPath, ...nodeArgs, CLI, ...args];
  const child = spawn(command, rest, {
    cwd,
    env: { PATH: process.env.PATH, PORT: '0', ...env },
  });
  const launched = {
    child,
    output: '',
    exited: once(child, 'close').then(([code]) => code),
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return launched.exited;
    },
    async listening() {
      const address = () => /listening on (http[^,\s]+)/.exec(launched.output)?.[1];
      await until(() => address() || child.exitCode !== null);
      if (!address()) throw new Error(`The server did not start:\n${launched.output}`);
      return Object.assign(new Api(address()), { process: launched });
    },
  };
  for (const pipe of [child.stdout, child.stderr])
    pipe.on('data', (chunk) => {
      launched.output += chunk;
    });
  onTestFinished(() => launched.kill());
  return launched;
}

/** A folder to start server processes in, as often as a test likes. `config` is source text: the config's other fields. */
export function installation(model, { config = '', prelude = '', env } = {}) {
  const source = `${prelude}\nexport default { providers: ${JSON.stringify(model.providers)}, ${config} };`;
  const path = folder({ 'stepstream.config.mjs': source });
  return {
    path,
    start: (more = {}) =>
      launch(path, { ...more, env: { ...BASE_ENV, LEASE_MS: '600', ...env, ...more.env } }).listening(),
  };
}
