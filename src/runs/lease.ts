import type { LeaseStore } from '../store/lease-store.ts';
import { newId } from '../support/ids.ts';

/** A dead node's runs move within its lease plus one round of another's, which together stay below `LEASE_MS`. */
const LEASE_SHARE = 0.75;

/** This node's claim to be alive. */
export class Lease {
  readonly node = newId();
  private readonly store: LeaseStore;
  private readonly ms: number;
  private renewedAt: number | undefined;
  private waryUntil = 0;

  constructor(store: LeaseStore, leaseMs: number) {
    this.store = store;
    this.ms = Math.round(leaseMs * LEASE_SHARE);
  }

  get isHeld(): boolean {
    return performance.now() - (this.renewedAt ?? -Infinity) < this.ms;
  }

  /** After an outage every lease looks expired, so the other nodes get the time to renew theirs. */
  get mayTakeOver(): boolean {
    return this.isHeld && performance.now() >= this.waryUntil;
  }

  async renew(): Promise<void> {
    await this.store.renew(this.node, this.ms);
    const now = performance.now();
    if (now - (this.renewedAt ?? now) > this.ms / 2) this.waryUntil = now + this.ms;
    this.renewedAt = now;
  }

  resign(): Promise<void> {
    return this.store.resign(this.node);
  }
}
