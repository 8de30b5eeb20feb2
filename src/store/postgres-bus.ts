import pg from 'pg';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { tryParseJson } from '../support/json.ts';
import { repeat } from '../support/timers.ts';
import type { Bus, Signal } from './signals.ts';

const CHANNEL = 'stepstream';
/** PostgreSQL takes under 8,000. */
const MAX_PAYLOAD_BYTES = 7800;
/** NOTIFY takes a database-wide lock, so signals wait for company. */
const GATHER_MS = 15;
const RECONNECT_MS = 250;
const MAX_WAITING = 20_000;

/** Carries signals between nodes by NOTIFY, on a connection of its own. While that is down, signals are lost. */
export class PostgresBus implements Bus {
  readonly #sender = newId();
  readonly #options: pg.ClientConfig;
  readonly #receive: (signal: Signal) => void;
  readonly #keeper: { stop(): Promise<void> };
  #client: pg.Client | undefined;
  #waiting: string[] = [];
  #sending = false;

  constructor(options: pg.ClientConfig, receive: (signal: Signal) => void) {
    this.#options = options;
    this.#receive = receive;
    this.#keeper = repeat(() => this.#connect(), RECONNECT_MS);
  }

  publish(signal: Signal): void {
    if (!this.#client || this.#waiting.length >= MAX_WAITING) return;
    this.#waiting.push(JSON.stringify(signal));
    this.#sendSoon();
  }

  async close(): Promise<void> {
    await this.#keeper.stop();
    await this.#send();
    await this.#client?.end();
  }

  async #connect(): Promise<void> {
    if (this.#client) return;
    const client = new pg.Client(this.#options);
    client.on('error', () => this.#drop(client)).on('end', () => this.#drop(client));
    client.on('notification', ({ payload = '' }) => {
      const batch = payload.startsWith(`["${this.#sender}"`) ? undefined : tryParseJson(payload);
      if (Array.isArray(batch)) for (const signal of batch.slice(1)) this.#receive(signal);
    });
    try {
      await client.connect();
      await client.query(`SET synchronous_commit = off; LISTEN ${CHANNEL}`);
      this.#client = client;
    } catch {
      this.#drop(client);
    }
  }

  #drop(client: pg.Client): void {
    if (this.#client === client) this.#client = undefined;
    client.end().catch(() => {});
  }

  #sendSoon(): void {
    if (this.#sending) return;
    this.#sending = true;
    clock.after(GATHER_MS, async () => {
      await this.#send();
      this.#sending = false;
      if (this.#waiting.length > 0) this.#sendSoon();
    });
  }

  async #send(): Promise<void> {
    const client = this.#client;
    const payloads = pack(this.#waiting).map((signals) => `["${this.#sender}",${signals.join(',')}]`);
    this.#waiting = [];
    if (!client || payloads.length === 0) return;
    await client
      .query(`SELECT pg_notify('${CHANNEL}', payload) FROM unnest($1::text[]) AS payload`, [payloads])
      .catch(() => this.#drop(client));
  }
}

function pack(signals: string[]): string[][] {
  const batches: string[][] = [];
  let room = 0;
  for (const signal of signals) {
    const size = Buffer.byteLength(signal) + 1;
    if (size > MAX_PAYLOAD_BYTES) continue;
    if (size > room) {
      batches.push([]);
      room = MAX_PAYLOAD_BYTES;
    }
    batches.at(-1)?.push(signal);
    room -= size;
  }
  return batches;
}
