import type { Logger } from 'pino';
import type { ActiveRun } from '../live/active-run.ts';
import { MAX_CRASHES } from '../loop/decide.ts';
import type { LeaseStore } from '../store/lease-store.ts';
import { clock } from '../support/clock.ts';
import { MAX_TIMER_MS, sleep } from '../support/timers.ts';

/** With this many crashes behind it, a run is given up at the next. */
export const LAST_TRY = MAX_CRASHES - 1;

/** However long a last try takes, other runs' tools wait for no more than this many leases. */
const MAX_QUIET_LEASES = 3;

/**
 * Finds out which run keeps bringing its node down. A crash counts against every run that the node had, until
 * that run gets somewhere. So the culprit and the bystanders reach their last try together, and there they are
 * parted: each has it alone, and only the one that the node then dies with is given up.
 */
export class Blame {
  readonly #leases: LeaseStore;
  readonly #leaseMs: number;
  readonly #logger: Logger;
  /** The last tries that are under way. */
  readonly #trials = new Set<ActiveRun>();
  #passed = 0;
  #quiet: { for: ActiveRun; over: Promise<void> } | undefined;

  constructor(leases: LeaseStore, leaseMs: number, logger: Logger) {
    this.#leases = leases;
    this.#leaseMs = leaseMs;
    this.#logger = logger;
  }

  /**
   * How many of the runs that wait for their last try may start now. When one after another passes, the cause may
   * have been none of them, so they go in growing groups. A crash in a group does not count.
   */
  placesFor(waiting: number): number {
    if (this.#trials.size > 0) return 0;
    if (waiting === 0) this.#passed = 0;
    return Math.min(waiting, Math.max(1, Math.floor(this.#passed / 2)));
  }

  /** While a run has its last try, the tools of the others wait: a crash of theirs would be put down to it. */
  quietFor(run: ActiveRun): Promise<void> | undefined {
    return this.#quiet?.for === run ? undefined : this.#quiet?.over;
  }

  /** Follows a run that has crashes against it, and is being driven, until it has cleared itself or has left. */
  watch(run: ActiveRun, finished: Promise<void>, isTrial: boolean): void {
    const watched = this.#watch(run, finished, isTrial).catch((error) =>
      this.#logger.warn({ err: error, run_id: run.state.id }, "a run's count of crashes could not be stored"),
    );
    if (!isTrial) return;
    this.#trials.add(run);
    watched.then(() => this.#trials.delete(run));
    if (run.claim.crashes !== LAST_TRY) return;
    const longest = sleep(Math.min(MAX_QUIET_LEASES * this.#leaseMs, MAX_TIMER_MS), { ref: false });
    const over = Promise.race([watched, longest]).then(() => {
      if (this.#quiet?.for === run) this.#quiet = undefined;
    });
    this.#quiet = { for: run, over };
  }

  async #watch(run: ActiveRun, finished: Promise<void>, isTrial: boolean): Promise<void> {
    const { state, claim } = run;
    if (claim.crashes >= MAX_CRASHES) return this.#leases.clearBystanders();
    if (state.suspectTools.length > 0) await this.#leases.noteCrashInTool(state.id);
    // It doubles with every crash, so that a run which is slow to bring its node down is found out too.
    const trialMs = Math.min(this.#leaseMs * 2 ** Math.max(0, state.crashes - LAST_TRY), MAX_TIMER_MS);
    if (!(await clearsItself(run, finished, isTrial ? trialMs : undefined))) return;
    if (!state.ended) await this.#leases.forgetCrashes(state.id);
    if (isTrial) this.#passed++;
  }
}

/** True once the run has got somewhere, or its node has lived with it for this long. False if it leaves before. */
function clearsItself(run: ActiveRun, finished: Promise<void>, ms?: number): Promise<boolean> {
  return new Promise((resolve) => {
    const conclude = (isCleared: boolean) => {
      clock.cancel(timer);
      run.feed.unlisten(check);
      resolve(isCleared);
    };
    const check = () => run.state.crashes === 0 && conclude(true);
    const timer = ms === undefined ? undefined : clock.after(ms, () => conclude(true));
    run.feed.listen(check);
    finished.then(() => conclude(run.settled));
  });
}
