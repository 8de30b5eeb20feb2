import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { callIdOf } from '../../../src/protocol/call-ids.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { waitingCalls } from '../calls.ts';
import { findRun } from '../find-run.ts';
import { parseAnswerId } from './messages.ts';
import { callIdIn, labelOf, type RunInput } from './request.ts';

export interface Rejoining {
  reading: Reading;
  /** The first of the client's messages that may be incomplete. It and the rest are sent again. */
  from?: number;
}

/**
 * AG-UI has no way back into a stream: a client whose stream broke runs again, with the messages that it has. If their
 * run has gone on meanwhile, a new one might repeat its calls.
 */
export async function rejoin(core: Core, caller: Caller, input: RunInput): Promise<Rejoining | undefined> {
  const { messages, threadId, resume = [] } = input;
  const last = messages.findLast(({ role }) => role !== 'tool' && role !== 'activity');
  const place = parseAnswerId(last);
  if (!place || place.runId !== (await core.runs.undelivered(caller, labelOf(threadId)))) return undefined;
  const run = await findRun(core, caller, place.runId);
  if (!run || run.status === 'cancelled') return undefined;

  const approvals = new Set(resume.map(callIdIn));
  const results = new Set(messages.flatMap((message) => (message.role === 'tool' ? message.toolCallId : [])));
  const waiting = waitingCalls(run, run.steps).map(({ callId }) => callId);
  const takesStep = run.status === 'paused' && waiting.length === 0;
  if (takesStep || waiting.some((id) => approvals.has(id) || results.has(id))) return undefined;

  const whole = await core.legs.follow(caller, run.id);
  const since = (iteration: number): Reading => ({ ...whole, isNew: (step) => step.iteration >= iteration });
  const calls = new Set(last?.role === 'assistant' ? last.toolCalls?.map(({ id }) => id) : []);
  const lastCall = run.steps.findLast((step) => calls.has(callIdOf(run.id, step)));
  if (lastCall && [...calls].every((id) => results.has(id) && !approvals.has(id)))
    return { reading: since(lastCall.iteration + 1) };
  const from = messages.map(parseAnswerId).findIndex((id) => id?.runId === run.id && id.iteration === place.iteration);
  return { reading: since(place.iteration), from };
}
