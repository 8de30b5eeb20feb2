import type { Logger } from 'pino';
import { StoreError } from '../store/database.ts';
import type { Claim, LeaseStore } from '../store/lease-store.ts';
import type { RunStore } from '../store/run-store.ts';
import { newId } from '../support/ids.ts';
import { ActiveRun } from './active-run.ts';
import type { RunFailure } from './entries.ts';
import type { Feed } from './feed.ts';
import type { Feeds } from './feeds.ts';
import { RunLost } from './journal.ts';

// A dead node's runs move within its lease plus one round, which together stay below LEASE_MS.
const LEASE_SHARE = 0.75;
const ROUND_SHARE = 0.2;
const MAX_ROUND_MS = 1000;

export interface WorkerOptions {
  runs: RunStore;
  leases: LeaseStore;
  feeds: Feeds;
  logger: Logger;
  leaseMs: number;
  /** Takes a run as far as it can go. `recovered` says that its last driver died. */
  drive(run: ActiveRun, recovered: boolean): Promise<void>;
}

/** This process's share of the runs: it holds a lease, drives what it has claimed, and claims what nobody holds. */
export class Worker {
  readonly node = newId();
  private readonly options: WorkerOptions;
  private readonly active = new Map<string, { run: ActiveRun; finished: Promise<void> }>();
  /** Runs given up while the store still names this node, with the epoch of the claim. */
  private readonly abandoned = new Map<string, number>();
  private timer: NodeJS.Timeout | undefined;
  private round = Promise.resolve();
  private stopped = false;

  constructor(options: WorkerOptions) {
    this.options = options;
  }

  async start(): Promise<void> {
    await this.renewLease();
    this.round = this.makeRound();
  }

  /** Drives a run that the store says is this node's. */
  drive(feed: Feed, claim: Claim): void {
    const { runs, leaseMs } = this.options;
    const run = new ActiveRun(feed, { store: runs, epoch: claim.epoch, patienceMs: leaseMs });
    feed.hold();
    feed.driven = true;
    if (this.stopped) run.abandon();
    this.active.set(feed.state.id, { run, finished: this.see(run, claim.recovered) });
  }

  /** Sees to it that a run's inbox is read, if that is this node's to do. */
  async wake(id: string): Promise<void> {
    await this.active.get(id)?.run.readInbox();
  }

  /** Leaves every run to the other nodes, or to the next start. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    for (const { run } of this.active.values()) run.abandon();
    await Promise.all([this.round, ...[...this.active.values()].map(({ finished }) => finished)]);
    await this.options.leases.resign(this.node);
  }

  private async see(run: ActiveRun, recovered: boolean): Promise<void> {
    const { feed, state } = run;
    try {
      await this.options.drive(run, recovered);
    } catch (error) {
      run.abandon(error);
      this.abandoned.set(state.id, run.epoch);
      if (!(error instanceof RunLost)) this.options.logger.error({ err: error, run_id: state.id }, 'run put aside');
      feed.break(error instanceof RunLost ? undefined : failureFor(error));
    } finally {
      this.active.delete(state.id);
      feed.driven = false;
      feed.release();
    }
  }

  private async claim(id: string): Promise<void> {
    if (this.stopped || this.active.has(id)) return;
    const claim = await this.options.leases.claim(id, this.node);
    if (!claim) return;
    try {
      await this.options.feeds.use(id, (feed) => this.drive(feed, claim));
    } catch (error) {
      this.abandoned.set(id, claim.epoch);
      this.options.logger.error({ err: error, run_id: id }, 'run cannot be read');
    }
  }

  private renewLease(): Promise<void> {
    return this.options.leases.renew(this.node, Math.round(this.options.leaseMs * LEASE_SHARE));
  }

  private async makeRound(): Promise<void> {
    const { leases, feeds, logger, leaseMs } = this.options;
    try {
      await this.renewLease();
      for (const [id, epoch] of this.abandoned) {
        await leases.release(id, epoch);
        this.abandoned.delete(id);
      }
      for (const { id, posted } of await leases.inboxes(this.node)) {
        if (posted > (this.active.get(id)?.run.state.inboxRead ?? posted)) await this.wake(id);
      }
      await Promise.all((await leases.unheld()).map((id) => this.claim(id)));
      await feeds.refreshAll();
    } catch (error) {
      logger.warn({ err: error }, 'the store cannot be reached');
    }
    if (this.stopped) return;
    this.timer = setTimeout(
      () => {
        this.round = this.makeRound();
      },
      Math.min(leaseMs * ROUND_SHARE, MAX_ROUND_MS),
    );
  }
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
