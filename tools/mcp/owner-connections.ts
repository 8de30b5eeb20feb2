import { clock, type Timer } from '../../src/support/clock.ts';
import type { Connection, ConnectionEvents } from './connection.ts';
import { MAX_OWNER_CONNECTIONS, OWNER_IDLE_MS } from './limits.ts';

export type Connect = (headers: Headers, events: ConnectionEvents) => Connection;

interface Held {
  connection: Connection;
  idle?: Timer;
}

/** A server may tie a session to whoever opened it, so no two owners, and no two sets of headers, share one. */
export class OwnerConnections {
  /** The least recently used comes first. */
  readonly #held = new Map<string, Held>();

  /** `holder` tells one owner, and one of their sign-ins, from any other. */
  async get(holder: string[], headers: Headers, connect: Connect): Promise<Connection> {
    const key = JSON.stringify([holder, ...headers]);
    const held: Held = this.#held.get(key) ?? {
      connection: connect(headers, { onLost: () => this.#release(key, held) }),
    };
    clock.cancel(held.idle);
    held.idle = clock.after(OWNER_IDLE_MS, () => this.#release(key, held)).unref();
    this.#held.delete(key);
    this.#held.set(key, held);
    try {
      await held.connection.opened();
    } catch (error) {
      this.#release(key, held);
      throw error;
    }
    for (const [oldKey, old] of this.#held) {
      if (this.#held.size <= MAX_OWNER_CONNECTIONS) break;
      if (old !== held && old.connection.isOpen) this.#release(oldKey, old);
    }
    return held.connection;
  }

  async close(): Promise<void> {
    const all = [...this.#held.values()];
    this.#held.clear();
    for (const { idle } of all) clock.cancel(idle);
    await Promise.all(all.map(({ connection }) => connection.close()));
  }

  #release(key: string, held: Held): void {
    clock.cancel(held.idle);
    if (this.#held.get(key) === held) this.#held.delete(key);
    void held.connection.closeWhenIdle();
  }
}
