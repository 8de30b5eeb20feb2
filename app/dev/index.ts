import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { isDeepStrictEqual, styleText } from 'node:util';
import { unquoted } from '../../src/support/as-delivered.ts';
import { clock } from '../../src/support/clock.ts';
import { sleep } from '../../src/support/timers.ts';
import { CONFIG_FILES } from '../config-file.ts';
import { peekDotEnv } from '../dot-env.ts';
import { Imports, versionOf } from '../imports.ts';
import { type Paint, readable } from './readable-log.ts';

/** Files are polled: that also works in mounted volumes, for editors that save by renaming, and for files to come. */
const POLL_MS = 250;
/** A run that is cut off goes on after the restart, so there is little to wait for. */
const DEFAULTS = { SHUTDOWN_GRACE_MS: '1000' };
const KILL_AFTER_MS = 10_000;

const paint: Paint = (colour, text) => (process.stdout.hasColors?.() ? styleText(colour, text) : text);
const say = (text: string) => console.error(paint('yellow', text));

/** Serves in another process, which is replaced when a file that it has read changes. */
export async function dev(): Promise<void> {
  const stopping = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort());
  const imports = new Imports();
  for (let files = watchedFiles(imports); !stopping.signal.aborted; ) {
    const server = startServer();
    const changed = await nextChange(imports, files, stopping.signal);
    if (changed) say(`${relative('.', changed)} has changed. Restarting.`);
    await server.stop();
    files = watchedFiles(imports);
  }
}

/** `.env` is left for the server to load, or its first values would win over all later ones. */
const settings = () => ({ ...DEFAULTS, ...peekDotEnv(), ...process.env }) as NodeJS.ProcessEnv;

function watchedFiles(imports: Imports): Map<string, string> {
  const named = unquoted(settings().STEPSTREAM_CONFIG ?? '');
  const configs = (named ? [named] : CONFIG_FILES).flatMap((name) => [...imports.versionsFrom(resolve(name))]);
  return new Map([[resolve('.env'), versionOf('.env')], ...configs]);
}

/** Waits until the files are at rest again, since one save or checkout may be many writes. */
async function nextChange(imports: Imports, known: Map<string, string>, signal: AbortSignal) {
  for (let last = known; !signal.aborted; ) {
    await sleep(POLL_MS);
    try {
      const now = watchedFiles(imports);
      const changed = [...now].find(([file, version]) => known.get(file) !== version);
      if (changed && isDeepStrictEqual(now, last)) return changed[0];
      last = now;
    } catch {
      // A file went while it was being read. The next look will tell.
    }
  }
  return undefined;
}

function startServer(): { stop(): Promise<void> } {
  const child: ChildProcess = fork(new URL('./server.js', import.meta.url), {
    env: { ...process.env, SHUTDOWN_GRACE_MS: settings().SHUTDOWN_GRACE_MS },
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  createInterface(child.stdout as Readable).on('line', (line) => console.log(readable(line, paint)));
  const exited = once(child, 'exit');
  child.once('exit', (code) => {
    if (code !== 0 && !child.killed) say('The server has stopped. It starts again when a file changes.');
  });
  return {
    async stop() {
      child.kill('SIGTERM');
      const timer = clock.after(KILL_AFTER_MS, () => child.kill('SIGKILL'));
      await exited;
      clock.cancel(timer);
    },
  };
}
