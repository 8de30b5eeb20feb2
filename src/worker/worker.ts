import { ActiveRun, type Host } from '../live/active-run.ts';
import type { Feed } from '../live/feed.ts';
import type { Feeds } from '../live/feeds.ts';
import { RunLost } from '../live/journal.ts';
import { Relay } from '../live/relay.ts';
import { type RunFailure, UnknownLog } from '../log/entries.ts';
import type { LoopDependencies } from '../loop/dependencies.ts';
import { drive } from '../loop/drive.ts';
import { Refusal, shuttingDown } from '../protocol/refusal.ts';
import type { Admission, AdmissionRule, NewRun } from '../store/admission.ts';
import { StoreError } from '../store/database.ts';
import type { Claim } from '../store/lease-store.ts';
import type { Signal } from '../store/signals.ts';
import type { Store } from '../store/store.ts';
import { clock } from '../support/clock.ts';
import { type Memory, weightOf } from '../support/memory.ts';
import { repeat, sleep, withinTime } from '../support/timers.ts';
import { Blame } from './blame.ts';
import { type Allotment, Capacity } from './capacity.ts';
import { Claims } from './claims.ts';
import { Lease } from './lease.ts';
import { Strays } from './strays.ts';

/** Of `LEASE_MS`: how often a node renews its lease, and looks for what no signal has told of. */
const POLL_SHARE = 0.15;
const MAX_POLL_MS = 1000;
/** How long each step of stopping waits for the store. */
export const STOP_WAIT_MS = 2000;

export interface WorkerOptions {
  store: Store;
  feeds: Feeds;
  memory: Memory;
  loop: LoopDependencies;
  leaseMs: number;
  /** The most runs that this node drives at once. 0 is no limit. */
  maxRuns: number;
}

/** This process's share of the runs: it holds a lease, drives what it has claimed, and claims what nobody holds. */
export class Worker {
  readonly #options: WorkerOptions;
  readonly #lease: Lease;
  readonly #capacity: Capacity;
  readonly #blame: Blame;
  readonly #claims: Claims;
  readonly #host: Host;
  readonly #relay: Relay | undefined;
  readonly #active = new Map<string, { run: ActiveRun; finished: Promise<void> }>();
  readonly #strays: Strays;
  #timers: { stop(): Promise<void> }[] = [];
  /** Runs of trees that are being claimed. A node that is stopping takes these on until its grace is over. */
  readonly #arriving: string[] = [];
  #lapsesMadeUpFor = 0;
  #draining = false;
  #leaving = false;
  #stopped = false;

  constructor(options: WorkerOptions) {
    const { store, feeds, memory, loop, leaseMs, maxRuns } = options;
    this.#options = options;
    this.#lease = new Lease(store.leases, leaseMs);
    this.#capacity = new Capacity(memory, maxRuns);
    this.#blame = new Blame(store.leases, leaseMs, loop.logger);
    this.#strays = new Strays(store.leases, this.#lease, (id) => this.#active.has(id));
    this.#claims = new Claims({
      ...options,
      lease: this.#lease,
      capacity: this.#capacity,
      blame: this.#blame,
      logger: loop.logger,
      wants: (id) => !this.#active.has(id) && (!this.#draining || (!this.#leaving && this.#arriving.includes(id))),
      drive: (feed, claim, allotment) => this.#drive(feed, claim, allotment),
      strays: this.#strays,
    });
    this.#host = {
      store,
      hooks: loop.hooks,
      memory,
      readingFiles: new Set(),
      drivesSeveral: () => this.#active.size > 1,
      quietFor: (run) => this.#blame.quietFor(run),
    };
    this.#relay = store.signals.bus && new Relay(feeds, store.signals.bus);
    feeds.onFollowed = (feed) => this.#relay?.watch(feed);
    feeds.isOutdated = (feed) => this.#isOutdated(feed);
    feeds.mayHaveLostRuns = () => !this.#lease.isHeld || this.#lease.lapses > this.#lapsesMadeUpFor;
  }

  get node(): string {
    return this.#lease.node;
  }

  get activeRuns(): number {
    return this.#active.size;
  }

  async start(): Promise<void> {
    const { store, leaseMs } = this.#options;
    const restMs = Math.min(leaseMs * POLL_SHARE, MAX_POLL_MS);
    await this.#lease.renew();
    store.signals.listen((signal) => this.#onSignal(signal).catch(this.#noteOutage));
    // Each has a timer of its own, so that a long take-over costs neither the lease nor a cancel.
    const tasks = [
      () => this.#lease.renew(),
      () => this.#poll(),
      () => this.#claims.claimUnheld(),
      async () => this.#weighAnswers(),
    ];
    this.#timers = tasks.map((task) => repeat(() => task().catch(this.#noteOutage), restMs));
    this.#timers.push(repeat(() => this.#strays.search().catch(this.#noteOutage), leaseMs));
  }

  checkReady(): void {
    if (this.#draining) throw shuttingDown();
    if (!this.#lease.isHeld)
      throw new Refusal('store_unavailable', 'The database cannot be reached, or is locked. Try again.');
  }

  /** Stores a new run and drives it, unless the rule queues it or joins it to another. */
  admit(run: Omit<NewRun, 'node'>, rule: AdmissionRule): Promise<Admission> {
    return this.#strays.whileTaking(run.id, () => this.#admit(run, rule));
  }

  async #admit(run: Omit<NewRun, 'node'>, rule: AdmissionRule): Promise<Admission> {
    const { store, feeds, memory } = this.#options;
    const history = await store.sizes.ofHistoryFor(run.start, memory.maxInput);
    if (this.#draining) throw shuttingDown();
    const allotment = this.#capacity.forRequest(weightOf(run.start), history);
    try {
      const admission = await feeds.admit({ ...run, node: this.#lease.node }, rule);
      if (admission.claimed) this.#drive(feeds.adopt(run.id, run.start), { epoch: 1, crashes: 0 }, allotment);
      else allotment.release();
      return admission;
    } catch (error) {
      allotment.release();
      // The run may have been stored all the same, under this node's name.
      if (error instanceof StoreError) this.#strays.add(run.id, undefined);
      throw error;
    }
  }

  /** Lets runs finish for a while, then leaves the rest to the other nodes, or to the next start. */
  async stop(graceMs: number): Promise<void> {
    this.#draining = true;
    await this.#untilIdle(graceMs);
    this.#leaving = true;
    for (const { run } of this.#active.values()) run.handOver();
    await this.#untilIdle(graceMs);
    this.#stopped = true;
    this.#options.loop.heldCalls.close();
    for (const { run } of this.#active.values()) run.abandon();
    const tasks = [
      ...this.#timers.map((timer) => timer.stop()),
      ...[...this.#active.values()].map(({ finished }) => finished),
    ];
    // Without a resignation, the runs move all the same once the lease has run out.
    await withinTime(Promise.all(tasks), STOP_WAIT_MS).catch(() => {});
    await withinTime(this.#lease.resign(), STOP_WAIT_MS);
  }

  async #untilIdle(ms: number): Promise<void> {
    const isBusy = () => !this.#capacity.isIdle || this.#arriving.length > 0;
    for (const deadline = clock.monotonic() + ms; isBusy() && clock.monotonic() < deadline; ) await sleep(20);
  }

  /** Drives a run that the store says is this node's. */
  #drive(feed: Feed, claim: Claim, allotment: Allotment): { run: ActiveRun; finished: Promise<void> } {
    const run = new ActiveRun(feed, claim, allotment.history, this.#host);
    if (feed.rows === 1 && !claim.after) this.#host.hooks.observe(feed.state, { type: 'run.started' });
    feed.startDriving();
    allotment.onLoaded();
    if (this.#stopped) run.abandon();
    else if (this.#leaving) run.handOver();
    this.#relay?.publish(feed);
    const driven = { run, finished: this.#supervise(run, allotment) };
    this.#active.set(feed.state.id, driven);
    return driven;
  }

  async #supervise(run: ActiveRun, allotment: Allotment): Promise<void> {
    const { feeds, loop } = this.#options;
    const { feed, state } = run;
    const rowsBefore = feed.rows;
    try {
      await drive(run, loop);
    } catch (error) {
      run.abandon(error);
      this.#strays.add(state.id, isOwnFault(error, feed.rows > rowsBefore) ? 'crash' : 'hand-over');
      if (error instanceof UnknownLog) feeds.noteNewerRelease(state.id);
      else if (!(error instanceof RunLost)) loop.logger.error({ err: error, run_id: state.id }, 'run put aside');
      feed.break(error instanceof RunLost ? undefined : failureFor(error));
    } finally {
      this.#active.delete(state.id);
      feed.stopDriving();
      // Its stream stays open, and whichever node a child ends on takes it up.
      if (state.waitsForChildren && feeds.peek(state.id)) this.#relay?.watch(feed);
      allotment.release();
      if (!this.#draining) this.#claims.onRoomFreed().catch(this.#noteOutage);
    }
  }

  async #onSignal(signal: Signal): Promise<void> {
    const { type, runId } = signal;
    const active = this.#active.get(runId);
    if (type === 'posted') return active?.run.readInbox();
    if (type === 'deleted') {
      active?.run.abandon();
      this.#options.loop.heldCalls.releaseRun(runId);
      return this.#options.feeds.peek(runId)?.markDeleted();
    }
    if (type !== 'runnable') return this.#relay?.onSignal(signal);
    if (signal.isInTree) this.#arriving.push(runId);
    try {
      // A driver that is still here has just paused the run, and is on its way out.
      await active?.finished;
      await this.#claims.claimRunnable(runId);
    } finally {
      if (signal.isInTree) this.#arriving.splice(this.#arriving.indexOf(runId), 1);
    }
  }

  /** Finds whatever no signal has told of. */
  async #poll(): Promise<void> {
    const { leases } = this.#options.store;
    await this.#strays.release();
    if (this.#lease.lapses > this.#lapsesMadeUpFor) await this.#dropLostRuns();
    for (const { id, posted } of await leases.inboxes(this.#lease.node)) {
      const run = this.#active.get(id)?.run;
      if (run && posted > run.state.inboxRead) await run.readInbox();
    }
    this.#relay?.renew();
    for (const feed of this.#options.feeds.followed()) await this.#options.feeds.refresh(feed);
  }

  /** A run that is in a long tool or a silent model call writes nothing, so no fence tells it that it has moved. */
  async #dropLostRuns(): Promise<void> {
    const { node, lapses } = this.#lease;
    const driven = [...this.#active];
    const held = await this.#options.store.leases.heldBy(node);
    for (const [id, { run }] of driven) if (held.get(id) !== run.claim.epoch) await this.#dropIfLost(run);
    this.#lapsesMadeUpFor = lapses;
  }

  async #isOutdated(feed: Feed): Promise<boolean> {
    const driven = this.#active.get(feed.state.id);
    if (driven?.run.feed !== feed) return true;
    if (!(await this.#dropIfLost(driven.run))) return false;
    await driven.finished;
    return true;
  }

  /** False if its claim still stands. The readers of a deleted run must not be told that it goes on elsewhere. */
  async #dropIfLost(run: ActiveRun): Promise<boolean> {
    const runId = run.state.id;
    const epoch = await this.#options.store.leases.epochOf(runId);
    if (epoch === run.claim.epoch) return false;
    if (epoch === undefined) await this.#onSignal({ type: 'deleted', runId });
    else run.noteClaimEnded();
    return true;
  }

  /** Text is counted now and then, so that the token path pays nothing for it. */
  #weighAnswers(): void {
    const { feeds, memory } = this.#options;
    for (const feed of feeds.all()) {
      feed.weighDrafts();
      if (!memory.mustGiveWay(feed.draftSize)) continue;
      if (feed.isDriven) this.#active.get(feed.state.id)?.run.handOver();
      else feed.break();
      // It is about to go, and the others need not.
      feed.draftSize.resize(0);
    }
  }

  readonly #noteOutage = (error: unknown): void => {
    if (!this.#stopped) this.#options.loop.logger.warn({ err: error }, 'the store cannot be reached');
  };
}

/** Whether what stopped a run counts against it as a crash would. A store that takes nothing from anyone does not. */
function isOwnFault(error: unknown, hasWritten: boolean): boolean {
  if (error instanceof StoreError) return hasWritten && !error.transient;
  return !(error instanceof RunLost || error instanceof UnknownLog);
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
