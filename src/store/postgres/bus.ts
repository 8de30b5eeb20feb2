import pg from 'pg';
import { clock } from '../../support/clock.ts';
import { newId } from '../../support/ids.ts';
import { tryParseJson } from '../../support/json.ts';
import { repeat, sleep } from '../../support/timers.ts';
import type { OpenOptions, Sql } from '../database.ts';
import type { Bus, Signal } from '../signals.ts';
import type { Server } from './database.ts';
import { Sockets } from './sockets.ts';

const CHANNEL = 'stepstream';
/** PostgreSQL takes under 8,000. */
const MAX_PAYLOAD_BYTES = 7800;
/** NOTIFY takes a database-wide lock, so signals wait for company. */
const GATHER_MS = 15;
const RECONNECT_MS = 250;
const MAX_WAITING = 20_000;
const ECHO_WAIT_MS = 3000;

/** Carries signals between nodes by NOTIFY, on a connection of its own. While that is down, signals are lost. */
export class PostgresBus implements Bus {
  readonly #sender = newId();
  readonly #server: Server;
  readonly #database: Sql;
  readonly #receive: (signal: Signal) => void;
  readonly #logger: OpenOptions['logger'];
  readonly #sockets = new Sockets();
  readonly #closing = new AbortController();
  readonly #keeper: { stop(): Promise<void> };
  #client: pg.Client | undefined;
  #waiting: string[] = [];
  #sending = false;

  constructor(server: Server, database: Sql, receive: (signal: Signal) => void, logger: OpenOptions['logger']) {
    this.#server = server;
    this.#database = database;
    this.#receive = receive;
    this.#logger = logger;
    this.#keeper = repeat(() => this.#connect(), RECONNECT_MS);
  }

  publish(signal: Signal): void {
    if (!this.#client || this.#waiting.length >= MAX_WAITING) return;
    this.#waiting.push(JSON.stringify(signal));
    this.#sendSoon();
  }

  close(): Promise<void> {
    this.#closing.abort();
    const goodbye = async () => {
      await this.#keeper.stop();
      await this.#send();
      await this.#client?.end();
    };
    return this.#sockets.closeAfter(goodbye());
  }

  async #connect(): Promise<void> {
    if (this.#client) return;
    const client = new pg.Client({ ...this.#server.options, stream: this.#sockets.create });
    client.on('error', () => this.#drop(client)).on('end', () => this.#drop(client));
    client.on('notification', ({ payload = '' }) => {
      const batch = payload.startsWith(`["${this.#sender}"`) ? undefined : tryParseJson(payload);
      if (Array.isArray(batch)) for (const signal of batch.slice(1)) this.#receive(signal);
    });
    try {
      await client.connect();
      if (this.#server.isPooled && !(await this.#hears(client))) return this.#giveUp(client);
      await client.query(`LISTEN ${CHANNEL}`);
      this.#client = client;
    } catch {
      this.#drop(client);
    }
  }

  /**
   * A pooler in transaction mode takes LISTEN, and then lends the session to others. So the trial has a channel of its
   * own, on which nothing more will ever come.
   */
  async #hears(client: pg.Client): Promise<boolean> {
    const channel = `${CHANNEL}_${newId().toLowerCase()}`;
    const echo = new Promise<true>((resolve) => client.once('notification', () => resolve(true)));
    await client.query(`LISTEN ${channel}`);
    await this.#database.run(`NOTIFY ${channel}`);
    const heard = await Promise.race([echo, sleep(ECHO_WAIT_MS, { signal: this.#closing.signal })]);
    // This fails if the silence was a broken connection's, and then there is another trial.
    await client.query(`UNLISTEN ${channel}`);
    return heard === true;
  }

  #giveUp(client: pg.Client): void {
    this.#logger?.warn('The pooler does not pass notifications on, so this node polls for what other nodes do.');
    this.#drop(client);
    void this.#keeper.stop();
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
      .query(
        `SELECT set_config('synchronous_commit', 'off', true), pg_notify('${CHANNEL}', payload)
         FROM unnest($1::text[]) AS payload`,
        [payloads],
      )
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
