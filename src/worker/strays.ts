import type { Departure, LeaseStore } from '../store/lease-store.ts';
import { Semaphores } from '../support/semaphore.ts';
import type { Lease } from './lease.ts';

/** Frees the runs that the store gives to this node, though they are not driven here. No other node would take them. */
export class Strays {
  readonly #leases: LeaseStore;
  readonly #lease: Lease;
  readonly #isDriven: (runId: string) => boolean;
  readonly #known = new Map<string, { departure: Departure | undefined }>();
  readonly #takings = new Semaphores(1);

  constructor(leases: LeaseStore, lease: Lease, isDriven: (runId: string) => boolean) {
    this.#leases = leases;
    this.#lease = lease;
    this.#isDriven = isDriven;
  }

  add(runId: string, departure: Departure | undefined): void {
    this.#known.set(runId, { departure });
  }

  /**
   * For an admission or a claim, from before it is stored until its run is driven. A run has one at a time:
   * one whose reply is slow would otherwise start a second driver, beside that of a later one.
   */
  whileTaking<T>(runId: string, work: () => Promise<T>): Promise<T> {
    return this.#takings.use(runId, work);
  }

  /** Frees those that were added. */
  async release(): Promise<void> {
    for (const [id, stray] of this.#known) {
      if (this.#takings.isInUse(id)) continue;
      if (!this.#isDriven(id)) await this.#leases.release(id, this.#lease.node, stray.departure);
      // Before the reply came, this node may have claimed the run again, and dropped it again.
      if (this.#known.get(id) === stray) this.#known.delete(id);
    }
  }

  /** Frees any others. A claim that was given up for lost can still reach the store, and do so after its release. */
  async search(): Promise<void> {
    const held = await this.#leases.heldBy(this.#lease.node);
    const strays = [...held].filter(
      ([id]) => !this.#isDriven(id) && !this.#known.has(id) && !this.#takings.isInUse(id),
    );
    for (const [id, epoch] of strays) await this.#leases.releaseAt(id, this.#lease.node, epoch);
  }
}
