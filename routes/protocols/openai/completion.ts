import type { Done, Step, Usage } from '../../../src/protocol/events.ts';
import { waitingCalls } from '../calls.ts';
import type { Reading } from '../continuation.ts';
import type { Failure } from '../stream.ts';

/** Between the texts of two iterations, which the client gets as one. */
export const PARAGRAPH = '\n\n';

export const CANCELLED: Failure = { code: 'cancelled', message: 'The run was cancelled.' };

const FINISH_REASONS: Partial<Record<Done['stop_reason'], string>> = {
  length: 'length',
  budget: 'length',
  refusal: 'content_filter',
  paused: 'tool_calls',
};

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  429: 'rate_limit_error',
};

export const finishReasonOf = ({ stop_reason }: Done): string => FINISH_REASONS[stop_reason] ?? 'stop';

export function errorOf({ code, message, status = 500 }: Failure & { status?: number }) {
  const type = ERROR_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'server_error');
  return { error: { message, type, param: null, code } };
}

/** Clients replace a message that has the id of an earlier one, so each leg has its own. */
export function headOf({ reader, leg, createdAt }: Reading, model: string) {
  return { id: `chatcmpl-${reader.runId}${leg > 0 ? `-${leg}` : ''}`, created: Math.floor(createdAt / 1000), model };
}

export function usageOf({
  prompt_tokens,
  completion_tokens,
  total_tokens,
  cached_tokens,
  cache_write_tokens,
  reasoning_tokens,
}: Usage) {
  return {
    prompt_tokens,
    completion_tokens,
    total_tokens,
    ...((cached_tokens ?? cache_write_tokens) !== undefined && {
      prompt_tokens_details: { cached_tokens, cache_write_tokens },
    }),
    ...(reasoning_tokens !== undefined && { completion_tokens_details: { reasoning_tokens } }),
  };
}

/** Only the calls that wait for the client: it would run any other a second time. */
export function toolCallsOf(done: Done, steps: Step[]) {
  const calls = waitingCalls(done, steps).map(({ callId, step }) => ({
    id: callId,
    type: 'function',
    function: { name: step.name, arguments: step.arguments },
  }));
  return calls.length > 0 ? calls : undefined;
}

export function messageOf(done: Done, { reader, isNew }: Reading) {
  const steps = reader.steps();
  const kept = steps.filter((step) => step.status !== 'discarded' && isNew(step));
  const tool_calls = toolCallsOf(done, steps);
  const content = done.output === undefined ? joined(kept, 'text') : JSON.stringify(done.output);
  return {
    role: 'assistant',
    content: content || (tool_calls ? null : ''),
    refusal: null,
    reasoning_content: joined(kept, 'thinking') || undefined,
    tool_calls,
    annotations: done.output === undefined && done.sources ? annotationsOf(kept) : undefined,
  };
}

function joined(steps: Step[], type: 'text' | 'thinking'): string {
  const texts = steps.flatMap((step) => (step.type === type ? step : []));
  return texts
    .map(({ content, iteration }, at) => (at > 0 && texts[at - 1]?.iteration !== iteration ? PARAGRAPH : '') + content)
    .join('');
}

/** The cited pages, with their places in the one text that the client gets. */
function annotationsOf(steps: Step[]): object[] {
  return steps.flatMap((step, at) => {
    if (step.type !== 'text' || !step.sources) return [];
    const offset = joined(steps.slice(0, at + 1), 'text').length - step.content.length;
    return step.sources.flatMap(({ url, title = '', start = 0, end = step.content.length }) =>
      url
        ? { type: 'url_citation', url_citation: { url, title, start_index: offset + start, end_index: offset + end } }
        : [],
    );
  });
}
