import type { LeaseStore } from '../store/lease-store.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';

/** A dead node's runs move within its lease plus one poll of another's, which together stay below `LEASE_MS`. */
const LEASE_SHARE = 0.75;

/** This node's claim to be alive. */
export class Lease {
  readonly node = newId();
  readonly #store: LeaseStore;
  readonly #ms: number;
  #renewedAt: number | undefined;
  #waryUntil = 0;
  #lapses = 0;

  constructor(store: LeaseStore, leaseMs: number) {
    this.#store = store;
    this.#ms = Math.round(leaseMs * LEASE_SHARE);
  }

  get isHeld(): boolean {
    return clock.monotonic() - (this.#renewedAt ?? -Infinity) < this.#ms;
  }

  /**
   * After an outage, or when the clock has jumped ahead, every lease looks expired.
   * So the other nodes get the time to renew theirs.
   */
  get mayTakeOver(): boolean {
    return this.isHeld && clock.monotonic() >= this.#waryUntil;
  }

  /** How often it has been renewed late. Each time, others may have taken this node's runs. */
  get lapses(): number {
    return this.#lapses;
  }

  async renew(): Promise<void> {
    const isFirst = this.#renewedAt === undefined;
    if (isFirst || !(await this.#store.renew(this.node))) {
      // Before the lease is in order again, which is what lets this node take over.
      if (!isFirst) this.#waryUntil = Infinity;
      await this.#store.take(this.node, this.#ms);
    }
    const now = clock.monotonic();
    const wasLate = this.#waryUntil === Infinity || now - (this.#renewedAt ?? now) > this.#ms / 2;
    if (wasLate) {
      this.#waryUntil = now + this.#ms;
      this.#lapses++;
    }
    this.#renewedAt = now;
  }

  resign(): Promise<void> {
    return this.#store.resign(this.node);
  }
}
