import type { Logger } from 'pino';
import type { ActiveRun } from '../live/active-run.ts';
import type { Feed } from '../live/feed.ts';
import type { Feeds } from '../live/feeds.ts';
import type { Outcome, RunFailure } from '../log/entries.ts';
import { givenUpEventOf } from '../log/webhook-events.ts';
import { CRASHED_TOO_OFTEN, MAX_CRASHES } from '../loop/decide.ts';
import { isNotFound } from '../protocol/refusal.ts';
import { StoreError } from '../store/database.ts';
import { type Claim, claimOn, type UnheldRun } from '../store/lease-store.ts';
import type { HistorySize, LogSize } from '../store/size-store.ts';
import type { Store } from '../store/store.ts';
import { clock } from '../support/clock.ts';
import { inMegabytes, type Memory } from '../support/memory.ts';
import { type Blame, LAST_TRY } from './blame.ts';
import type { Allotment, Capacity } from './capacity.ts';
import type { Lease } from './lease.ts';
import type { Strays } from './strays.ts';

const PAGE = 1000;
/** Fewer than PostgreSQL's pool has connections, so that a take-over leaves some to the runs that are going. */
const AT_ONCE = 8;
/** For how many leases a run that is too large for this node is left to a larger one. */
const OVERSIZE_LEASES = 6;

export interface ClaimsOptions {
  store: Store;
  feeds: Feeds;
  memory: Memory;
  capacity: Capacity;
  blame: Blame;
  lease: Lease;
  strays: Strays;
  leaseMs: number;
  logger: Logger;
  /** False while the node is stopping, or has the run already. */
  wants(runId: string): boolean;
  drive(feed: Feed, claim: Claim, allotment: Allotment): { run: ActiveRun; finished: Promise<void> };
}

interface RunSize {
  log: LogSize;
  history: HistorySize;
  measuredAt: number;
}

/** Takes on the runs that nobody holds, a few at a time and as far as there is room. The others wait in the store. */
export class Claims {
  readonly #options: ClaimsOptions;
  /** Of the runs that found no room, so that they are not measured again in every round. */
  #sizes = new Map<string, RunSize>();
  /** The runs that have found no room since the last round began. */
  readonly #waiting = new Set<UnheldRun>();

  constructor(options: ClaimsOptions) {
    this.#options = options;
  }

  /** Gives the room to a run that waits for some, before a new request takes it. */
  async onRoomFreed(): Promise<void> {
    const [next] = this.#waiting;
    if (!next) return;
    this.#waiting.delete(next);
    await this.#claim(next);
  }

  /** Claims a run that has been resumed, or whose turn has come. */
  async claimRunnable(runId: string): Promise<void> {
    const run = await this.#options.store.leases.runnable(runId);
    if (run && !awaitsLastTry(run)) await this.#claim(run);
  }

  /** One round through all the runs that nobody holds. */
  async claimUnheld(): Promise<void> {
    await this.#options.store.leases.shortenLeases();
    const runs = await this.#findUnheld();
    this.#waiting.clear();
    const keys = new Set(runs.map(keyOf));
    this.#sizes = new Map([...this.#sizes].filter(([key]) => keys.has(key)));
    // First, so that the other runs' tools find the node quiet.
    await this.#startLastTries(runs.filter(awaitsLastTry));
    const others = runs.filter((run) => !awaitsLastTry(run)).values();
    const claimInTurn = async () => {
      for (const run of others) await this.#claim(run);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, claimInTurn));
  }

  async #findUnheld(): Promise<UnheldRun[]> {
    const { store, lease } = this.#options;
    const runs: UnheldRun[] = [];
    for (let more = true; more; ) {
      const page = await store.leases.unheld(lease.node, { after: runs.at(-1)?.id, limit: PAGE });
      runs.push(...page);
      more = page.length === PAGE;
    }
    return runs;
  }

  async #startLastTries(waiting: UnheldRun[]): Promise<void> {
    const places = this.#options.blame.placesFor(waiting.length);
    let started = 0;
    // A tool is the likeliest cause.
    for (const run of waiting.sort((a, b) => b.crashedInTool - a.crashedInTool)) {
      if (started === places) return;
      if (await this.#claim(run, places === 1 ? LAST_TRY : LAST_TRY - 1)) started++;
    }
  }

  /** True if the run is now being driven. `trialCount` is the count of crashes with which a last try starts. */
  #claim(run: UnheldRun, trialCount?: number): Promise<boolean> {
    return this.#options.strays.whileTaking(run.id, () => this.#take(run, trialCount));
  }

  async #take(run: UnheldRun, trialCount: number | undefined): Promise<boolean> {
    const { store, feeds, capacity, blame, lease, wants, drive, strays, logger } = this.#options;
    const claim = { ...claimOn(run), ...(trialCount && { crashes: trialCount }) };
    if (!wants(run.id) || feeds.isFromNewerRelease(run.id)) return false;
    if (claim.after === 'crash' && !lease.mayTakeOver) return false;
    // A cancel only ends its run, and does not wait for a place among the others.
    if (capacity.isAtMaxRuns && !run.cancelled) return this.#leaveWaiting(run);
    const size = await this.#measure(run);
    const failure = this.#reasonNotToLoad(claim, size);
    const allotment = failure ? undefined : capacity.forClaim(size, Boolean(feeds.peek(run.id)), run.cancelled > 0);
    if (!failure && !allotment) return this.#leaveWaiting(run);
    let isDriven = false;
    try {
      if (!(await store.leases.claim(run, lease.node, claim))) return false;
      if (failure) await this.#endUnloaded(run, claim, size.log, failure);
      else if (allotment) {
        const driven = await feeds.use(run.id, (feed) => drive(feed, claim, allotment), { hasRoom: true });
        if (claim.crashes > 0) blame.watch(driven.run, driven.finished, trialCount !== undefined);
        isDriven = true;
      }
    } catch (error) {
      if (feeds.isFromNewerRelease(run.id)) await this.#leaveAlone(run);
      else if (!isNotFound(error)) {
        strays.add(run.id, error instanceof StoreError ? claim.after && 'hand-over' : 'crash');
        logger.error({ err: error, run_id: run.id }, 'run cannot be claimed');
      }
    } finally {
      if (!isDriven) allotment?.release();
    }
    return isDriven;
  }

  #leaveWaiting(run: UnheldRun): false {
    if (!awaitsLastTry(run)) this.#waiting.add(run);
    return false;
  }

  async #leaveAlone(run: UnheldRun): Promise<void> {
    const { store, lease, strays, logger } = this.#options;
    logger.warn({ run_id: run.id }, 'run left to a node of a newer release');
    await store.leases.undoClaim(run, lease.node).catch(() => strays.add(run.id, 'hand-over'));
  }

  async #measure(run: UnheldRun): Promise<RunSize> {
    const { store, memory } = this.#options;
    const known = this.#sizes.get(keyOf(run));
    if (known) return known;
    const [log, inbox, history] = await Promise.all([
      store.sizes.ofLog(run.id),
      run.posted > 0 ? store.sizes.ofInbox(run.id) : 0,
      store.sizes.ofHistory(run.parentMessageId, memory.maxInput),
    ]);
    // What has been read of the inbox is in the log as well.
    const size = { log: { ...log, bytes: Math.max(log.bytes, inbox) }, history, measuredAt: clock.monotonic() };
    this.#sizes.set(keyOf(run), size);
    return size;
  }

  #reasonNotToLoad({ crashes }: Claim, { log, measuredAt }: RunSize): RunFailure | undefined {
    const { memory, leaseMs } = this.#options;
    // It has brought a node down even while it was being given up.
    if (crashes > MAX_CRASHES) return CRASHED_TOO_OFTEN;
    if (log.bytes <= memory.maxLog || clock.monotonic() - measuredAt < OVERSIZE_LEASES * leaseMs) return undefined;
    const message = `The run holds ${inMegabytes(log.bytes)}, and no server had room for it. This one takes ${inMegabytes(memory.maxLog)}.`;
    return { code: 'too_large', message, retryable: false };
  }

  /** Ends a run from outside. Its conversation keeps only its input. */
  async #endUnloaded(run: UnheldRun, { epoch }: Claim, log: LogSize, failure: RunFailure): Promise<void> {
    const { store, logger, strays } = this.#options;
    const outcome: Outcome = { failure };
    const listing = store.outbox.isInUse ? await store.listings.read(run.id) : undefined;
    const mail = await store.trees.lastMailOf(run.id, {
      code: 'failed',
      content: `The agent failed: ${failure.message}`,
    });
    const at = clock.now();
    const result = await store.runs.append({
      runId: run.id,
      epoch,
      row: log.rows,
      entries: [
        { type: 'run.given_up', at },
        { type: 'run.ended', outcome, at },
      ],
      mail,
      settles: {
        owner: run.owner,
        status: 'failed',
        inboxRead: run.posted,
        tokensUsed: 0,
        roles: [],
        turn: { messages: [], from: 1 },
        webhookEvent: () => (mail.rootId === run.id ? givenUpEventOf(run, failure, at, listing) : undefined),
      },
    });
    if (result === 'written') logger.error({ run_id: run.id, reason: failure.message }, 'run given up');
    else strays.add(run.id, 'hand-over');
  }
}

const awaitsLastTry = (run: UnheldRun): boolean => claimOn(run).crashes === LAST_TRY && !run.cancelled;

/** A run keeps its size for as long as this stays the same. */
const keyOf = ({ id, epoch, posted }: UnheldRun): string => `${id} ${epoch} ${posted}`;
