import { titleOf } from '../conversations/title.ts';
import { reservationFor } from '../loop/daily-tokens.ts';
import { estimateMessage, sum } from '../model/tokens.ts';
import type { IfBusy } from '../protocol/chat-request.ts';
import type { NewRun } from '../store/admission.ts';
import { StoreError } from '../store/database.ts';
import type { IdempotencyKey } from '../store/idempotency.ts';
import { newId } from '../support/ids.ts';
import { type Caller, useRun } from './caller.ts';
import { LOG_FORMAT, type RunStart } from './entries.ts';
import type { Parts } from './parts.ts';
import { Reader, type ReadOptions } from './reader.ts';
import { initialState } from './state.ts';

type Plan = Pick<RunStart, 'spec' | 'input' | 'conversation' | 'metadata'>;
type LaunchOptions = ReadOptions & { key?: IdempotencyKey; ifBusy?: IfBusy; label?: string };

/** Stores a resolved request, and drives its run, unless the store has queued it or joined it to another. */
export function launch(parts: Parts, caller: Caller, plan: Plan, options: LaunchOptions): Promise<Reader> {
  const { store, feeds, worker } = parts;
  const run = newRun(parts, caller, plan, options);
  return worker.withRoom(async () => {
    const admission = await store.runs.create(run).catch((error) => {
      // The run may have been stored all the same, under this node's name.
      if (error instanceof StoreError) worker.disown(run.id);
      throw error;
    });
    if (!admission.claimed) {
      feeds.peek(admission.runId)?.notePosted(admission.posted ?? 0);
      return useRun(feeds, caller, admission.runId, (feed) => new Reader(feed, options));
    }
    const feed = feeds.adopt(initialState(run.id, run.start));
    const reader = new Reader(feed, options);
    worker.drive(feed, { epoch: 1, recovered: false });
    return reader;
  });
}

function newRun(
  { worker, quotas }: Parts,
  { owner, claims, origin }: Caller,
  plan: Plan,
  options: LaunchOptions,
): NewRun {
  return {
    id: newId(),
    node: worker.lease.node,
    start: { type: 'run.started', format: LOG_FORMAT, owner, claims, origin, ...plan, at: Date.now() },
    key: options.key,
    label: options.label,
    turn: plan.conversation && { ifBusy: options.ifBusy ?? 'reject', title: titleOf(plan.input) },
    quotas,
    reserves: quotas.tokensPerDay && reservationFor(plan.spec, sum(plan.input, estimateMessage)),
  };
}
