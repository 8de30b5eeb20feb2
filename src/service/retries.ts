import type { Feed } from '../live/feed.ts';
import type { Caller } from '../policy/caller.ts';
import { Refusal } from '../protocol/refusal.ts';
import { retryWhileUnavailable } from '../store/database.ts';
import type { RecentRequest, RequestOutcome, Twin } from '../store/request-store.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { hashOf } from '../support/json.ts';
import { sleep } from '../support/timers.ts';
import type { Dependencies } from './dependencies.ts';
import type { Reading } from './leg-reading.ts';
import { hasRecovery } from './leg-reading.ts';
import type { ProtocolRequest } from './leg-request.ts';
import type { Legs } from './legs.ts';
import { useRun } from './run-access.ts';
import type { Runs } from './runs.ts';

const WATCH_EVERY_MS = 100;

/** One sending of a request. */
export interface Sending {
  /** `maybe` is for a client that is known to retry by itself without saying so. */
  isRetry: 'yes' | 'no' | 'maybe';
  /** Resolves when the response is over. */
  outcome: Promise<RequestOutcome>;
}

/**
 * SDKs send a request again when its connection breaks, and with no `Idempotency-Key`. So each request is given a key
 * here, and a retry is given the same as its first sending. Asking for the same thing does not make a request a retry:
 * it must say that it is one, or the earlier one must have gone unanswered.
 */
export class Retries {
  readonly #deps: Dependencies;
  readonly #runs: Runs;
  readonly #legs: Legs;

  constructor(deps: Dependencies, runs: Runs, legs: Legs) {
    this.#deps = deps;
    this.#runs = runs;
    this.#legs = legs;
  }

  /** As `Legs.take`, but a retry joins what its first sending began. */
  take(caller: Caller, asking: ProtocolRequest, sending: Sending): Promise<Reading> {
    if (asking.idempotencyKey !== undefined) return this.#legs.take(caller, asking);
    const { store, worker } = this.#deps;
    const { request, addedTools, preface, after } = asking;
    const own = { hash: hashOf([caller.owner, request, addedTools, preface, after]), id: newId(), node: worker.node };
    const taken = this.#joinOrTake(caller, asking, sending, own);
    const close = async () => {
      const outcome = await sending.outcome;
      await retryWhileUnavailable(store.patienceMs, () => store.requests.close(own, outcome));
    };
    // A request that cannot be closed passes for one that is still being served, which only a counted retry joins.
    taken.then(close, close).catch(() => {});
    return taken;
  }

  async #joinOrTake(caller: Caller, asking: ProtocolRequest, sending: Sending, own: RecentRequest): Promise<Reading> {
    const take = (idempotencyKey: string) => this.#legs.take(caller, { ...asking, idempotencyKey });
    const earlier = await this.#replaceTwin(own, sending);
    if (earlier) {
      const before = clock.now();
      const reading = await take(earlier.key);
      // The first sending may have been refused, or lost before it had begun anything.
      let joins = reading.createdAt >= before;
      try {
        joins ||= await useRun(this.#deps.feeds, caller, reading.reader.runId, (feed) =>
          this.#joins(caller, feed, reading.leg, sending, earlier.twin),
        );
      } finally {
        if (!joins) reading.reader.close();
      }
      if (joins) return reading;
    }
    const key = `request:${own.id}`;
    await this.#deps.store.requests.open(own, key);
    return take(key);
  }

  /** Each earlier request is replaced by one later one, so two that were alike and were both lost stay two. */
  async #replaceTwin(own: RecentRequest, { isRetry }: Sending) {
    const { requests } = this.#deps.store;
    for (;;) {
      const twins = await this.#twinsOnceNodesAreKnown(own);
      const answered = twins.find(({ outcome }) => outcome === 'answered');
      const twin =
        twins.find((each) => this.#isLost(each)) ??
        twins.find(({ outcome }) => outcome === 'abandoned' && isRetry !== 'no') ??
        // A proxy may have lost the answer, or not have told the server yet that the client has left.
        (isRetry === 'yes' ? (twins.find(({ node }) => node !== null) ?? answered) : undefined);
      if (!twin) {
        // Or a client that asks the same in a loop would fill the table.
        if (answered) await requests.forget(own, answered);
        return undefined;
      }
      const key = await requests.replace(twin, own);
      if (key) return { key, twin };
    }
  }

  /** A node that has just died still has its lease. So this waits until each has renewed its lease, or lost it. */
  async #twinsOnceNodesAreKnown({ hash, node }: RecentRequest): Promise<Twin[]> {
    const { requests } = this.#deps.store;
    const atFirst = await requests.twins(hash);
    const isInDoubt = (twin: Twin) =>
      twin.node !== node &&
      twin.leaseUntil !== null &&
      atFirst.some((first) => first.node === twin.node && first.leaseUntil === twin.leaseUntil);
    let twins = atFirst;
    while (twins.some(isInDoubt)) {
      await sleep(WATCH_EVERY_MS);
      twins = await requests.twins(hash);
    }
    return twins;
  }

  /** This node is alive even when it is late with its lease. */
  #isLost({ outcome, node, leaseUntil }: Twin): boolean {
    return outcome === 'unanswered' && leaseUntil === null && node !== this.#deps.worker.node;
  }

  /** Whether the request is to be answered from this leg, or to start afresh. Throws if neither is safe. */
  async #joins(caller: Caller, feed: Feed, leg: number, sending: Sending, twin: Twin): Promise<boolean> {
    const { id } = feed.state;
    // Hanging up has cancelled it, and how far it got is known only at its end.
    if (twin.outcome === 'abandoned' && fateOf(feed, leg).fate === 'going') await this.#runs.cancel(caller, id);
    const { fate, hasActed, wasRecovered } = fateOf(feed, leg);
    if (fate === 'going') return true;
    // A leg that ended before its node died has most likely been heard.
    if (sending.isRetry === 'no' && !wasRecovered) return false;
    if (fate === 'done') return hasActed || this.#isLost(twin);
    if (!hasActed) return false;
    throw new Refusal(
      'not_repeated',
      `This looks like a retry of the request that began run ${id}, which ${fate === 'failed' ? 'failed' : 'was cancelled'} after it had started a tool. ` +
        `See what that run did. ${leg === 0 ? 'If you then send the request again, it starts' : 'Add a message to start'} a new run.`,
      { run_id: id },
    );
  }
}

/** What has come of one leg of a run. */
function fateOf({ state, status }: Feed, number: number) {
  const [leg, next] = [state.legs[number], state.legs[number + 1]];
  const iterations = leg ? state.iterations.slice(leg.iterations, next?.iterations) : [];
  const steps = leg ? state.steps.slice(leg.steps, next?.steps) : [];
  const isOver = status === 'done' || status === 'failed' || status === 'cancelled';
  return {
    fate: leg?.pausedAt !== undefined ? 'done' : isOver ? status : 'going',
    hasActed: iterations.some(({ calls }) => calls.some(({ started }) => started && !started.repeatable)),
    wasRecovered: hasRecovery(steps),
  };
}
