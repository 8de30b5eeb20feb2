import { type ChildProcess, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { deserializeMessage, type JSONRPCMessage, type Transport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import spawn from 'cross-spawn';
import type { Logger } from 'pino';
import { clock } from '../../src/support/clock.ts';
import { unmarkIntegers } from '../../src/support/exact-json.ts';
import { annotated } from './incoming.ts';
import { MAX_MESSAGE_BYTES, TOO_LARGE } from './limits.ts';
import { StderrLog } from './stderr.ts';
import type { ChildTarget } from './target.ts';

const GRACE_MS = 1000;
const WINDOWS = process.platform === 'win32';

const running = new Set<ChildProcess>();
process.once('exit', () => {
  for (const child of running) signalTree(child, 'SIGKILL');
});

/** The SDK's own stdio transport signals only the process that it started, which leaves the server behind `npx` alive. */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the process is gone. */
  ending: string | undefined;
  readonly stderr: StderrLog;

  readonly #target: ChildTarget;
  readonly #logger: Logger;
  #line = { pieces: [] as Buffer[], bytes: 0 };
  #child: ChildProcess | undefined;
  #closed: Promise<void> | undefined;

  constructor(target: ChildTarget, logger: Logger) {
    this.#target = target;
    this.#logger = logger;
    this.stderr = new StderrLog(logger);
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.#target;
    const child = spawn(command, args, {
      cwd,
      env: { ...getDefaultEnvironment(), ...env },
      // A process group of its own, so that one signal reaches all that it starts.
      detached: !WINDOWS,
      windowsHide: true,
    });
    this.#child = child;
    running.add(child);
    child.on('error', (error: NodeJS.ErrnoException) => {
      this.ending ??= error.code === 'ENOENT' ? notFound(command) : error.message;
    });
    // A write to a dead process fails, and its exit says why.
    child.stdin?.on('error', () => {});
    child.stdout?.on('data', (chunk: Buffer) => this.#read(chunk));
    child.stderr?.setEncoding('utf8').on('data', (text: string) => this.stderr.write(text));
    child.once('exit', (code, signal) => {
      this.ending ??= `its process ended with ${signal ?? `code ${code}`}`;
      if (!WINDOWS) signalTree(child, 'SIGKILL');
      // A descendant that left the group could hold the pipes open for ever.
      clock.after(GRACE_MS, () => [child.stdout, child.stderr].map((pipe) => pipe?.destroy())).unref();
    });
    this.#closed = new Promise((resolve) => {
      child.once('close', () => {
        running.delete(child);
        this.stderr.end();
        this.onclose?.();
        resolve();
      });
    });
    await once(child, 'spawn');
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin?.write(`${unmarkIntegers(JSON.stringify(message))}\n`);
  }

  async close(): Promise<void> {
    const child = this.#child;
    if (!child || !running.has(child)) return;
    child.stdin?.end();
    const timers = [
      clock.after(GRACE_MS, () => signalTree(child, 'SIGTERM')),
      clock.after(2 * GRACE_MS, () => signalTree(child, 'SIGKILL')),
    ];
    await this.#closed;
    for (const timer of timers) clock.cancel(timer);
  }

  #read(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      const end = chunk.indexOf('\n', from);
      const piece = chunk.subarray(from, end === -1 ? undefined : end);
      from += piece.length + 1;
      this.#line.pieces.push(piece);
      this.#line.bytes += piece.length;
      if (this.#line.bytes > MAX_MESSAGE_BYTES) {
        this.#overflow();
        return;
      }
      if (end !== -1) this.#deliverLine();
    }
  }

  #deliverLine(): void {
    const line = Buffer.concat(this.#line.pieces).toString();
    this.#line = { pieces: [], bytes: 0 };
    try {
      this.onmessage?.(deserializeMessage(annotated(line)));
    } catch {
      this.#logger.debug('skipped a line of output that is no MCP message');
    }
  }

  #overflow(): void {
    this.ending ??= TOO_LARGE;
    this.#line.pieces = [];
    this.#child?.stdout?.destroy();
    if (this.#child) signalTree(this.#child, 'SIGKILL');
  }
}

const notFound = (command: string) =>
  `the command ${command} was not found${command.includes(' ') ? '. No shell is used: put only the program in command, and the rest in args' : ''}`;

function signalTree({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid === undefined) return;
  try {
    if (WINDOWS) spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true });
    else process.kill(-pid, signal);
  } catch {
    // They are all gone already.
  }
}
