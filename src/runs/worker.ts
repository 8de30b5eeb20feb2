import type { Logger } from 'pino';
import type { Observers } from '../hooks/observe.ts';
import { StoreError } from '../store/database.ts';
import type { Claim } from '../store/lease-store.ts';
import type { Signal } from '../store/signals.ts';
import type { Store } from '../store/store.ts';
import { newId } from '../support/ids.ts';
import { repeat } from '../support/repeat.ts';
import { ActiveRun } from './active-run.ts';
import type { RunFailure } from './entries.ts';
import type { Feed } from './feed.ts';
import type { Feeds } from './feeds.ts';
import { RunLost } from './journal.ts';

// A dead node's runs move within its lease plus one round, which together stay below LEASE_MS.
const LEASE_SHARE = 0.75;
const ROUND_SHARE = 0.15;
const MAX_ROUND_MS = 1000;

export interface WorkerOptions {
  store: Store;
  feeds: Feeds;
  observers: Observers;
  logger: Logger;
  leaseMs: number;
  /** Takes a run as far as it can go. */
  drive(run: ActiveRun): Promise<void>;
}

/** This process's share of the runs: it holds a lease, drives what it has claimed, and claims what nobody holds. */
export class Worker {
  readonly node = newId();
  private readonly options: WorkerOptions;
  private readonly active = new Map<string, { run: ActiveRun; finished: Promise<void> }>();
  /** Runs given up while the store still names this node, with the epoch of the claim. */
  private readonly abandoned = new Map<string, number>();
  private timers: { stop(): Promise<void> }[] = [];
  private stopped = false;

  constructor(options: WorkerOptions) {
    this.options = options;
  }

  async start(): Promise<void> {
    const { store, leaseMs } = this.options;
    const restMs = Math.min(leaseMs * ROUND_SHARE, MAX_ROUND_MS);
    await this.renewLease();
    store.signals.listen((signal) => this.heed(signal).catch(this.noteOutage));
    // The lease has a timer of its own, so that a long round cannot cost it.
    this.timers = [() => this.renewLease(), () => this.makeRound()].map((task) =>
      repeat(() => task().catch(this.noteOutage), restMs),
    );
  }

  /** Drives a run that the store says is this node's. */
  drive(feed: Feed, claim: Claim): void {
    const run = new ActiveRun(feed, claim, this.options);
    if (feed.rows === 1 && !claim.recovered) this.options.observers.started(feed.state);
    feed.hold();
    feed.driven = true;
    feed.queued = false;
    if (this.stopped) run.abandon();
    this.active.set(feed.state.id, { run, finished: this.see(run) });
  }

  /** Leaves every run to the other nodes, or to the next start. */
  async stop(): Promise<void> {
    this.stopped = true;
    const runs = [...this.active.values()];
    for (const { run } of runs) run.abandon();
    await Promise.all([...this.timers.map((timer) => timer.stop()), ...runs.map(({ finished }) => finished)]);
    await this.options.store.leases.resign(this.node);
  }

  private async see(run: ActiveRun): Promise<void> {
    const { feed, state } = run;
    try {
      await this.options.drive(run);
    } catch (error) {
      run.abandon(error);
      this.abandoned.set(state.id, run.claim.epoch);
      if (!(error instanceof RunLost)) this.options.logger.error({ err: error, run_id: state.id }, 'run put aside');
      feed.break(error instanceof RunLost ? undefined : failureFor(error));
    } finally {
      this.active.delete(state.id);
      feed.driven = false;
      feed.release();
    }
  }

  private async heed({ type, runId }: Signal): Promise<void> {
    const active = this.active.get(runId);
    if (type === 'posted') return active?.run.readInbox();
    if (type === 'deleted') {
      active?.run.abandon();
      return this.options.feeds.peek(runId)?.break();
    }
    // A driver that is still here has just paused the run, and is on its way out.
    await active?.finished;
    return this.claim(runId);
  }

  private async claim(id: string): Promise<void> {
    const { store, feeds, logger } = this.options;
    if (this.stopped || this.active.has(id)) return;
    const claim = await store.leases.claim(id, this.node);
    if (!claim) return;
    try {
      await feeds.use(id, (feed) => this.drive(feed, claim));
    } catch (error) {
      this.abandoned.set(id, claim.epoch);
      logger.error({ err: error, run_id: id }, 'run cannot be read');
    }
  }

  private renewLease(): Promise<void> {
    return this.options.store.leases.renew(this.node, Math.round(this.options.leaseMs * LEASE_SHARE));
  }

  /** Finds whatever no signal has told of. */
  private async makeRound(): Promise<void> {
    const { leases } = this.options.store;
    for (const [id, epoch] of this.abandoned) {
      await leases.release(id, epoch);
      this.abandoned.delete(id);
    }
    for (const { id, posted } of await leases.inboxes(this.node)) {
      const run = this.active.get(id)?.run;
      if (run && posted > run.state.inboxRead) await run.readInbox();
    }
    await Promise.all((await leases.unheld()).map((id) => this.claim(id)));
    await this.options.feeds.refreshAll();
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
