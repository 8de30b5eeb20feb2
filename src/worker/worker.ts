import { ActiveRun } from '../live/active-run.ts';
import type { Feed } from '../live/feed.ts';
import type { Feeds } from '../live/feeds.ts';
import { RunLost } from '../live/journal.ts';
import { Relay } from '../live/relay.ts';
import type { RunFailure } from '../log/entries.ts';
import { initialState } from '../log/state.ts';
import type { LoopDependencies } from '../loop/dependencies.ts';
import { drive } from '../loop/drive.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Admission, AdmissionRule, NewRun } from '../store/admission.ts';
import { StoreError } from '../store/database.ts';
import type { Claim, LeaseStore } from '../store/lease-store.ts';
import type { Signal } from '../store/signals.ts';
import type { Store } from '../store/store.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { repeat, sleep } from '../support/timers.ts';

const POLL_SHARE = 0.15;
const MAX_POLL_MS = 1000;

export interface WorkerOptions {
  store: Store;
  feeds: Feeds;
  loop: LoopDependencies;
  leaseMs: number;
  /** The most runs that this node starts at once. 0 is no limit. */
  maxRuns: number;
}

/** This process's share of the runs: it holds a lease, drives what it has claimed, and claims what nobody holds. */
export class Worker {
  readonly #lease: Lease;
  readonly #relay: Relay | undefined;
  readonly #options: WorkerOptions;
  readonly #active = new Map<string, { run: ActiveRun; finished: Promise<void> }>();
  /** Runs that are not driven here, though the store may say so. The next poll frees them for any node to claim. */
  readonly #disowned = new Set<string>();
  #timers: { stop(): Promise<void> }[] = [];
  #starting = 0;
  #draining = false;
  #stopped = false;

  constructor(options: WorkerOptions) {
    const { store, feeds, leaseMs } = options;
    this.#options = options;
    this.#lease = new Lease(store.leases, leaseMs);
    this.#relay = store.signals.bus && new Relay(feeds, store.signals.bus);
    feeds.onFollowed = (feed) => this.#relay?.watch(feed);
  }

  get activeRuns(): number {
    return this.#active.size;
  }

  async start(): Promise<void> {
    const { store, leaseMs } = this.#options;
    const restMs = Math.min(leaseMs * POLL_SHARE, MAX_POLL_MS);
    await this.#lease.renew();
    store.signals.listen((signal) => this.#onSignal(signal).catch(this.#noteOutage));
    // The lease has a timer of its own, so that a long poll cannot cost it.
    this.#timers = [() => this.#lease.renew(), () => this.#poll()].map((task) =>
      repeat(() => task().catch(this.#noteOutage), restMs),
    );
  }

  checkReady(): void {
    if (this.#draining) throw new Refusal('shutting_down', 'This server is shutting down. Try again.');
    if (!this.#lease.isHeld)
      throw new Refusal('store_unavailable', 'The database cannot be reached, or is locked. Try again.');
  }

  /**
   * Stores a new run and drives it, unless the rule queues it or joins it to another.
   * Overload refuses only new work, never a run to take over.
   */
  async admit(run: Omit<NewRun, 'node'>, rule: AdmissionRule): Promise<Admission> {
    const { feeds, maxRuns } = this.#options;
    if (this.#draining) this.checkReady();
    if (this.#active.size + this.#starting >= (maxRuns || Infinity))
      throw new Refusal('overloaded', 'This server has as many runs as it takes. Try again.');
    this.#starting++;
    try {
      const admission = await feeds.admit({ ...run, node: this.#lease.node }, rule);
      if (admission.claimed) this.#drive(feeds.adopt(initialState(run.id, run.start)), { epoch: 1, recovered: false });
      return admission;
    } catch (error) {
      // The run may have been stored all the same, under this node's name.
      if (error instanceof StoreError) this.#disowned.add(run.id);
      throw error;
    } finally {
      this.#starting--;
    }
  }

  /** Lets runs finish for a while, then leaves the rest to the other nodes, or to the next start. */
  async stop(graceMs: number): Promise<void> {
    this.#draining = true;
    await this.#untilIdle(graceMs);
    for (const { run } of this.#active.values()) run.handOver();
    await this.#untilIdle(graceMs);
    this.#stopped = true;
    for (const { run } of this.#active.values()) run.abandon();
    await Promise.all([
      ...this.#timers.map((timer) => timer.stop()),
      ...[...this.#active.values()].map(({ finished }) => finished),
    ]);
    await this.#lease.resign();
  }

  async #untilIdle(ms: number): Promise<void> {
    for (
      const deadline = clock.monotonic() + ms;
      this.#active.size + this.#starting > 0 && clock.monotonic() < deadline;
    )
      await sleep(20);
  }

  /** Drives a run that the store says is this node's. */
  #drive(feed: Feed, claim: Claim): void {
    const { store, loop } = this.#options;
    const run = new ActiveRun(feed, claim, store, loop.hooks);
    if (feed.rows === 1 && !claim.recovered) loop.hooks.observe(feed.state, { type: 'run.started' });
    feed.startDriving();
    if (this.#stopped) run.abandon();
    this.#relay?.publish(feed);
    this.#active.set(feed.state.id, { run, finished: this.#supervise(run) });
  }

  async #supervise(run: ActiveRun): Promise<void> {
    const { feed, state } = run;
    try {
      await drive(run, this.#options.loop);
    } catch (error) {
      run.abandon(error);
      this.#disowned.add(state.id);
      if (!(error instanceof RunLost))
        this.#options.loop.logger.error({ err: error, run_id: state.id }, 'run put aside');
      feed.break(error instanceof RunLost ? undefined : failureFor(error));
    } finally {
      this.#active.delete(state.id);
      feed.stopDriving();
    }
  }

  async #onSignal(signal: Signal): Promise<void> {
    const { type, runId } = signal;
    const active = this.#active.get(runId);
    if (type === 'posted') return active?.run.readInbox();
    if (type === 'deleted') {
      active?.run.abandon();
      return this.#options.feeds.peek(runId)?.markDeleted();
    }
    if (type !== 'runnable') return this.#relay?.onSignal(signal);
    // A driver that is still here has just paused the run, and is on its way out.
    await active?.finished;
    return this.#claim(runId);
  }

  async #claim(id: string): Promise<void> {
    const { store, feeds, loop } = this.#options;
    if (this.#draining || this.#active.has(id)) return;
    try {
      const claim = await store.leases.claim(id, this.#lease.node);
      if (claim) await feeds.use(id, (feed) => this.#drive(feed, claim));
    } catch (error) {
      this.#disowned.add(id);
      loop.logger.error({ err: error, run_id: id }, 'run cannot be claimed');
    }
  }

  /** Finds whatever no signal has told of. */
  async #poll(): Promise<void> {
    const { leases } = this.#options.store;
    for (const id of this.#disowned) {
      if (!this.#active.has(id)) await leases.release(id, this.#lease.node);
      this.#disowned.delete(id);
    }
    for (const { id, posted } of await leases.inboxes(this.#lease.node)) {
      const run = this.#active.get(id)?.run;
      if (run && posted > run.state.inboxRead) await run.readInbox();
    }
    await Promise.all((await leases.unheld(!this.#lease.mayTakeOver)).map((id) => this.#claim(id)));
    this.#relay?.renew();
    for (const feed of this.#options.feeds.followed()) await this.#options.feeds.refresh(feed);
  }

  readonly #noteOutage = (error: unknown): void => {
    if (!this.#stopped) this.#options.loop.logger.warn({ err: error }, 'the store cannot be reached');
  };
}

function failureFor(error: unknown): RunFailure {
  return error instanceof StoreError
    ? {
        code: 'store_unavailable',
        message: `${error.message} The run goes on once it can be stored: reconnect to follow it.`,
        retryable: true,
      }
    : { code: 'internal', message: 'The server hit a fault of its own. Reconnect to follow the run.', retryable: true };
}

/** A dead node's runs move within its lease plus one poll of another's, which together stay below `LEASE_MS`. */
const LEASE_SHARE = 0.75;

/** This node's claim to be alive. */
class Lease {
  readonly node = newId();
  readonly #store: LeaseStore;
  readonly #ms: number;
  #renewedAt: number | undefined;
  #waryUntil = 0;

  constructor(store: LeaseStore, leaseMs: number) {
    this.#store = store;
    this.#ms = Math.round(leaseMs * LEASE_SHARE);
  }

  get isHeld(): boolean {
    return clock.monotonic() - (this.#renewedAt ?? -Infinity) < this.#ms;
  }

  /** After an outage every lease looks expired, so the other nodes get the time to renew theirs. */
  get mayTakeOver(): boolean {
    return this.isHeld && clock.monotonic() >= this.#waryUntil;
  }

  async renew(): Promise<void> {
    await this.#store.renew(this.node, this.#ms);
    const now = clock.monotonic();
    if (now - (this.#renewedAt ?? now) > this.#ms / 2) this.#waryUntil = now + this.#ms;
    this.#renewedAt = now;
  }

  resign(): Promise<void> {
    return this.#store.resign(this.node);
  }
}
