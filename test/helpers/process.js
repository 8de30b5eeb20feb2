import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { Api } from './api.js';
import { until } from './stream.js';
import { BASE_ENV, folder } from './world.js';

const CLI = fileURLToPath(new URL('../../dist/app/cli.js', import.meta.url));

/** The command line, as a process. */
export function launch(cwd, { env, args = [], nodeArgs = [], wrapper = [], scope = onTestFinished } = {}) {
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
  scope(() => launched.kill());
  return launched;
}

/** A command that ends by itself: its exit code, and all that it has printed. */
export async function command(cwd, args, env) {
  const launched = launch(cwd, { args, env });
  return [await launched.exited, launched.output];
}

/** A folder to start server processes in, as often as a test likes. `config` is source text: the config's other fields. */
export function installation(model, { config = '', prelude = '', env, scope } = {}) {
  const source = `${prelude}\nexport default { providers: ${JSON.stringify(model.providers)}, ${config} };`;
  const path = folder({ 'stepstream.config.mjs': source }, scope);
  return {
    path,
    start: (more = {}) =>
      launch(path, { scope, ...more, env: { ...BASE_ENV, LEASE_MS: '600', ...env, ...more.env } }).listening(),
  };
}

export const runNode = (...args) => spawnSync(process.execPath, args, { encoding: 'utf8', env: {}, timeout: 25_000 });
