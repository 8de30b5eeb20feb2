import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Observers } from '../hooks/observe.ts';
import { Refusal } from '../protocol/refusal.ts';
import { StoreError } from '../store/database.ts';
import type { Claim } from '../store/lease-store.ts';
import type { Signal } from '../store/signals.ts';
import type { Store } from '../store/store.ts';
import { repeat } from '../support/repeat.ts';
import { ActiveRun } from './active-run.ts';
import type { RunFailure } from './entries.ts';
import type { Feed } from './feed.ts';
import type { Feeds } from './feeds.ts';
import { RunLost } from './journal.ts';
import { Lease } from './lease.ts';
import { Relay } from './relay.ts';

const ROUND_SHARE = 0.15;
const MAX_ROUND_MS = 1000;

export interface WorkerOptions {
  store: Store;
  feeds: Feeds;
  observers: Observers;
  logger: Logger;
  leaseMs: number;
  /** The most runs that this node starts at once. 0 is no limit. */
  maxRuns: number;
  /** Takes a run as far as it can go. */
  drive(run: ActiveRun): Promise<void>;
}

/** This process's share of the runs: it holds a lease, drives what it has claimed, and claims what nobody holds. */
export class Worker {
  readonly lease: Lease;
  private readonly relay: Relay | undefined;
  private readonly options: WorkerOptions;
  private readonly active = new Map<string, { run: ActiveRun; finished: Promise<void> }>();
  /** Runs that are not driven here, though the store may say so. */
  private readonly disowned = new Set<string>();
  private timers: { stop(): Promise<void> }[] = [];
  private starting = 0;
  private draining = false;
  private stopped = false;

  constructor(options: WorkerOptions) {
    const { store, feeds, leaseMs } = options;
    this.options = options;
    this.lease = new Lease(store.leases, leaseMs);
    this.relay = store.signals.bus && new Relay(feeds, store.signals.bus);
    feeds.onFollowed = (feed) => this.relay?.watch(feed);
  }

  get activeRuns(): number {
    return this.active.size;
  }

  async start(): Promise<void> {
    const { store, leaseMs } = this.options;
    const restMs = Math.min(leaseMs * ROUND_SHARE, MAX_ROUND_MS);
    await this.lease.renew();
    store.signals.listen((signal) => this.heed(signal).catch(this.noteOutage));
    // The lease has a timer of its own, so that a long round cannot cost it.
    this.timers = [() => this.lease.renew(), () => this.makeRound()].map((task) =>
      repeat(() => task().catch(this.noteOutage), restMs),
    );
  }

  checkReady(): void {
    if (this.draining) throw new Refusal('shutting_down', 'This server is shutting down. Try again.');
    if (!this.lease.isHeld)
      throw new Refusal('store_unavailable', 'The database cannot be reached, or is locked. Try again.');
  }

  /** Holds a place for a new run while it is being stored. Overload refuses only new work, never a run to take over. */
  async withRoom<T>(start: () => Promise<T>): Promise<T> {
    if (this.draining) this.checkReady();
    if (this.active.size + this.starting >= (this.options.maxRuns || Infinity)) {
      throw new Refusal('overloaded', 'This server has as many runs as it takes. Try again.');
    }
    this.starting++;
    try {
      return await start();
    } finally {
      this.starting--;
    }
  }

  /** Drives a run that the store says is this node's. */
  drive(feed: Feed, claim: Claim): void {
    const run = new ActiveRun(feed, claim, this.options);
    if (feed.rows === 1 && !claim.recovered) this.options.observers.started(feed.state);
    feed.hold();
    feed.driven = true;
    feed.queued = false;
    feed.drafts.clear();
    if (this.stopped) run.abandon();
    this.relay?.publish(feed);
    this.active.set(feed.state.id, { run, finished: this.see(run) });
  }

  /** The next round frees the run for whoever claims it first. */
  disown(id: string): void {
    this.disowned.add(id);
  }

  /** Lets runs finish for a while, then leaves the rest to the other nodes, or to the next start. */
  async stop(graceMs: number): Promise<void> {
    this.draining = true;
    await this.untilIdle(graceMs);
    for (const { run } of this.active.values()) run.handOver();
    await this.untilIdle(graceMs);
    this.stopped = true;
    for (const { run } of this.active.values()) run.abandon();
    await Promise.all([
      ...this.timers.map((timer) => timer.stop()),
      ...[...this.active.values()].map(({ finished }) => finished),
    ]);
    await this.lease.resign();
  }

  private async untilIdle(ms: number): Promise<void> {
    for (const deadline = Date.now() + ms; this.active.size + this.starting > 0 && Date.now() < deadline; )
      await sleep(20);
  }

  private async see(run: ActiveRun): Promise<void> {
    const { feed, state } = run;
    try {
      await this.options.drive(run);
    } catch (error) {
      run.abandon(error);
      this.disown(state.id);
      if (!(error instanceof RunLost)) this.options.logger.error({ err: error, run_id: state.id }, 'run put aside');
      feed.break(error instanceof RunLost ? undefined : failureFor(error));
    } finally {
      this.active.delete(state.id);
      feed.driven = false;
      feed.release();
    }
  }

  private async heed(signal: Signal): Promise<void> {
    const { type, runId } = signal;
    const active = this.active.get(runId);
    if (type === 'posted') return active?.run.readInbox();
    if (type === 'deleted') {
      active?.run.abandon();
      return this.options.feeds.peek(runId)?.break();
    }
    if (type !== 'runnable') return this.relay?.heed(signal);
    // A driver that is still here has just paused the run, and is on its way out.
    await active?.finished;
    return this.claim(runId);
  }

  private async claim(id: string): Promise<void> {
    const { store, feeds, logger } = this.options;
    if (this.draining || this.active.has(id)) return;
    try {
      const claim = await store.leases.claim(id, this.lease.node);
      if (claim) await feeds.use(id, (feed) => this.drive(feed, claim));
    } catch (error) {
      this.disown(id);
      logger.error({ err: error, run_id: id }, 'run cannot be claimed');
    }
  }

  /** Finds whatever no signal has told of. */
  private async makeRound(): Promise<void> {
    const { leases } = this.options.store;
    for (const id of this.disowned) {
      if (!this.active.has(id)) await leases.release(id, this.lease.node);
      this.disowned.delete(id);
    }
    for (const { id, posted } of await leases.inboxes(this.lease.node)) {
      const run = this.active.get(id)?.run;
      if (run && posted > run.state.inboxRead) await run.readInbox();
    }
    await Promise.all((await leases.unheld(!this.lease.mayTakeOver)).map((id) => this.claim(id)));
    this.relay?.renew();
    for (const feed of this.options.feeds.followed()) await this.options.feeds.refresh(feed);
  }

  private readonly noteOutage = (error: unknown): void => {
    if (!this.stopped) this.options.logger.warn({ err: error }, 'the store cannot be reached');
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
