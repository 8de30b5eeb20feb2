import type { RunListing } from '../protocol/resources.ts';
import type { PausedData, WebhookEvent } from '../protocol/webhooks.ts';
import { wouldRepeatPause } from './calls.ts';
import type { Logged, RunFailure, Settlement } from './entries.ts';
import type { RunState } from './state.ts';
import { endingOf, pendingOf, statusAfter } from './views.ts';

/** nginx, as it comes, refuses a body of over 1 MiB. */
const MAX_BODY_BYTES = 1_000_000;

/** What receivers are told of a pause or an ending: no more than the run's owner could read. */
export function webhookEventOf(state: RunState, settlement: Logged<Settlement>): WebhookEvent | undefined {
  // A root speaks for its whole tree.
  if (state.parent || settlement.type === 'run.waiting') return undefined;
  const ended = settlement.type === 'run.ended' ? settlement : undefined;
  if (!ended && wouldRepeatPause(state)) return undefined;
  const { messages, history, joining, ...fields } = endingOf({ ...state, ended }).data;
  // A descendant's files come with its result too.
  const made = state.steps.flatMap(
    (step) => (step.type === 'tool_result' && step.status === 'done' && step.files) || [],
  );
  const files = [...new Map(made.map((file) => [file.id, file])).values()];
  const data = { ...fields, owner: state.owner, ...(files.length > 0 && { files }) };
  const timestamp = new Date(settlement.at).toISOString();
  if (ended) return { type: 'run.ended', timestamp, data: { ...data, status: statusAfter(ended.outcome) } };
  return {
    type: 'run.paused',
    timestamp,
    data: { ...data, status: 'paused', stop_reason: 'paused', pending: waitsOf(state) },
  };
}

function waitsOf(state: RunState): PausedData['pending'] {
  const steps = new Map(state.steps.map((step) => [step.id, step]));
  return pendingOf(state).flatMap((pending) => {
    const step = steps.get(pending.step_id);
    return step?.type === 'tool_call' ? { ...pending, name: step.name, arguments: step.arguments } : [];
  });
}

/** For a run that is ended without being read. Its listing is all that may be known of it. */
export function givenUpEventOf(
  { id, owner }: { id: string; owner: string },
  { code, message, retryable }: RunFailure,
  at: number,
  { conversation_id, metadata, model, usage }: Partial<RunListing> = {},
): WebhookEvent {
  const known = { run_id: id, owner, conversation_id, metadata, model, usage };
  const data = { ...known, status: 'failed' as const, code, content: message, retryable };
  return { type: 'run.ended', timestamp: new Date(at).toISOString(), data };
}

/** An event's JSON. If that is too large, the largest fields are left out, and named. */
export function bodyOf(event: WebhookEvent): string {
  let body = JSON.stringify(event);
  if (Buffer.byteLength(body) <= MAX_BODY_BYTES) return body;
  const sizeOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value) ?? '');
  const fields = Object.entries(event.data).sort(([, a], [, b]) => sizeOf(a) - sizeOf(b));
  for (const omitted: string[] = []; Buffer.byteLength(body) > MAX_BODY_BYTES; ) {
    omitted.push(...fields.splice(-1).map(([name]) => name));
    body = JSON.stringify({ ...event, data: { ...Object.fromEntries(fields), omitted } });
  }
  return body;
}
