import type { Logger } from 'pino';
import { Refusal } from '../protocol/refusal.ts';
import type { Store } from '../store/store.ts';
import { clock } from '../support/clock.ts';
import { repeat } from '../support/timers.ts';

const REST_MS = 1000;
const PRUNE_EVERY_MS = 3_600_000;
/** Longer than any SDK waits between two tries. LangChain's longest wait is 64 s. */
const RETRY_WINDOW_MS = 120_000;
const KEEP_DENIALS_MS = 30 * 24 * 3_600_000;
const FORGET_REQUESTS_EVERY_MS = 10_000;
/** So that a backlog of old runs holds up neither the waits that expire nor a shutdown. */
const MAX_DELETING_MS = 500;

/** In milliseconds. 0 keeps them for ever. */
export interface Retention {
  runs: number;
  conversations: number;
}

interface Jobs {
  expire(runId: string): Promise<void>;
  wakeSignedIn(): Promise<void>;
  tidyOutbox(): Promise<void>;
}

/** Does what falls due with time: ends waits, deletes what is old, and adds up the ledger. Any number of nodes may do it at once. */
export function startHousekeeping(
  store: Store,
  { expire, wakeSignedIn, tidyOutbox }: Jobs,
  retention: Retention,
  logger: Logger,
) {
  const deleteAWhile = async (deleteSome: () => Promise<boolean>) => {
    const deadline = clock.monotonic() + MAX_DELETING_MS;
    const hasTime = () => clock.monotonic() < deadline;
    do await store.trash.tidy(hasTime);
    while (hasTime() && (await deleteSome()));
  };
  const deleteOld = async (age: number, deleteSome: (before: number) => Promise<boolean>) => {
    if (age > 0) await deleteAWhile(() => deleteSome(clock.now() - age));
  };
  const note = (error: unknown) => {
    // A refusal means that someone answered just in time, or that another node got there first.
    if (!(error instanceof Refusal)) logger.warn({ err: error }, 'housekeeping failed');
  };
  let prunedAt = -Infinity;
  let forgotAt = -Infinity;
  const tidy = async () => {
    await wakeSignedIn().catch(note);
    for (const id of await store.runs.overdue()) await expire(id).catch(note);
    if (clock.monotonic() - prunedAt > PRUNE_EVERY_MS) {
      prunedAt = clock.monotonic();
      await store.usage.forgetPastDays();
      await store.denials.forgetOlderThan(KEEP_DENIALS_MS);
      await tidyOutbox();
    }
    if (clock.monotonic() - forgotAt > FORGET_REQUESTS_EVERY_MS) {
      forgotAt = clock.monotonic();
      await store.requests.forgetOlderThan(RETRY_WINDOW_MS);
      await store.eraser.expireTombstones();
    }
    await deleteAWhile(() => store.ownerEraser.continueOverdue());
    await deleteOld(retention.runs, (before) => store.eraser.expireRuns(before));
    await deleteOld(retention.conversations, (before) => store.eraser.expireConversation(before));
    // Last, since on a full disk these fail, and deleting is what helps.
    await store.ledger.backfill();
    await store.ledger.sumQueue();
  };
  return repeat(() => tidy().catch(note), REST_MS);
}
