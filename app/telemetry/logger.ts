import type { Writable } from 'node:stream';
import { type Logger, pino } from 'pino';
import type { Redact } from '../../src/support/redact.ts';
import { finishesWithin } from '../../src/support/timers.ts';

/** What may wait for a reader that has stopped reading. */
const MAX_BACKLOG = 8 * 2 ** 20;
const FLUSH_MS = 1000;
const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

/**
 * The server's log. A line that cannot be written is counted and dropped, and never holds up a run.
 * pino's own destination would keep it and try again for ever, even as the process exits.
 */
export class Log {
  readonly logger: Logger;
  droppedLines = 0;
  readonly #output: Writable;
  readonly #redact: Redact;
  #reportedLines = 0;

  constructor(level: string, redact: Redact, output: Writable = process.stdout) {
    this.#output = output;
    this.#redact = redact;
    this.logger = pino({ level }, { write: (line) => this.#write(line) });
  }

  /** Gives a slow reader a moment to take the last lines. */
  async close(): Promise<void> {
    if (this.#output.writableLength === 0) return;
    const flushed = new Promise((resolve) => this.#send('', resolve));
    await finishesWithin(flushed, FLUSH_MS);
  }

  #write(line: string): void {
    if (this.#output.writableLength > MAX_BACKLOG) this.#drop('nothing reads it');
    else this.#send(this.#blanked(line), (error) => (error ? this.#drop(error.message) : this.#reportGap()));
  }

  #send(text: string, done: (error?: Error | null) => void): void {
    this.#output.write(text, (error) => {
      // The stream is about to emit the error too, which would end the process.
      if (error && this.#output.listenerCount('error') === 0) this.#output.once('error', () => {});
      done(error);
    });
  }

  /** Each string is blanked as it was before it was encoded, so that the line stays JSON. */
  #blanked(line: string): string {
    if (this.#redact(line) === line) return line;
    return line.replace(JSON_STRING, (string) => JSON.stringify(this.#redact(JSON.parse(string))));
  }

  #drop(cause: string): void {
    if (this.droppedLines++ === this.#reportedLines)
      console.error(`Stepstream's log cannot be written (${cause}). Its lines are dropped until it can.`);
  }

  #reportGap(): void {
    const lines = this.droppedLines - this.#reportedLines;
    if (lines === 0 || this.#output.writableLength > MAX_BACKLOG / 2) return;
    this.#reportedLines += lines;
    this.logger.error({ lines }, 'log lines were dropped');
  }
}
