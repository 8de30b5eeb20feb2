import pg from 'pg';
import { newId } from '../support/ids.ts';
import { tryParseJson } from '../support/json.ts';
import { repeat } from '../support/repeat.ts';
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
  private readonly sender = newId();
  private readonly options: pg.ClientConfig;
  private readonly receive: (signal: Signal) => void;
  private readonly keeper: { stop(): Promise<void> };
  private client: pg.Client | undefined;
  private waiting: string[] = [];
  private sending = false;

  constructor(options: pg.ClientConfig, receive: (signal: Signal) => void) {
    this.options = options;
    this.receive = receive;
    this.keeper = repeat(() => this.connect(), RECONNECT_MS);
  }

  publish(signal: Signal): void {
    if (!this.client || this.waiting.length >= MAX_WAITING) return;
    this.waiting.push(JSON.stringify(signal));
    this.sendSoon();
  }

  async close(): Promise<void> {
    await this.keeper.stop();
    await this.send();
    await this.client?.end();
  }

  private async connect(): Promise<void> {
    if (this.client) return;
    const client = new pg.Client(this.options);
    client.on('error', () => this.drop(client)).on('end', () => this.drop(client));
    client.on('notification', ({ payload = '' }) => {
      const batch = payload.startsWith(`["${this.sender}"`) ? undefined : tryParseJson(payload);
      if (Array.isArray(batch)) for (const signal of batch.slice(1)) this.receive(signal);
    });
    try {
      await client.connect();
      await client.query(`SET synchronous_commit = off; LISTEN ${CHANNEL}`);
      this.client = client;
    } catch {
      this.drop(client);
    }
  }

  private drop(client: pg.Client): void {
    if (this.client === client) this.client = undefined;
    client.end().catch(() => {});
  }

  private sendSoon(): void {
    if (this.sending) return;
    this.sending = true;
    setTimeout(async () => {
      await this.send();
      this.sending = false;
      if (this.waiting.length > 0) this.sendSoon();
    }, GATHER_MS);
  }

  private async send(): Promise<void> {
    const { client } = this;
    const payloads = pack(this.waiting).map((signals) => `["${this.sender}",${signals.join(',')}]`);
    this.waiting = [];
    if (!client || payloads.length === 0) return;
    await client
      .query(`SELECT pg_notify('${CHANNEL}', payload) FROM unnest($1::text[]) AS payload`, [payloads])
      .catch(() => this.drop(client));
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
