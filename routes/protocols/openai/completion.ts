import type { Done, Step, Usage } from '../../../src/protocol/events.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { sourcesOf, waitingCalls } from '../calls.ts';
import type { CompletionRequest } from './request.ts';
import { inputIn } from './tools.ts';

/** Between the texts of two iterations, which the client gets as one. */
export const PARAGRAPH = '\n\n';

const FINISH_REASONS: Partial<Record<Done['stop_reason'], string>> = {
  length: 'length',
  budget: 'length',
  refusal: 'content_filter',
  paused: 'tool_calls',
};

export function completionOf(done: Done, reading: Reading, request: CompletionRequest) {
  const choice = { index: 0, ...choiceOf(done, reading, request), logprobs: null };
  const head = headOf(reading, request.model);
  return { ...head, object: 'chat.completion', choices: [choice], usage: usageOf(done.usage) };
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

export function choiceOf(done: Done, { reader, isNew }: Reading, request: CompletionRequest) {
  const steps = reader.steps();
  const kept = steps.filter((step) => step.status !== 'discarded' && isNew(step));
  const tool_calls = toolCallsOf(done, steps, request);
  const content = done.output === undefined ? joined(kept, 'text') : JSON.stringify(done.output);
  const refusal = (done.stop_reason === 'refusal' && done.content) || null;
  const message = {
    role: 'assistant',
    content: content || (tool_calls ? null : ''),
    refusal,
    reasoning_content: joined(kept, 'thinking') || undefined,
    tool_calls,
    annotations: done.output === undefined && done.sources ? annotationsOf(kept, steps) : undefined,
  };
  // A client that expects JSON would parse the refusal's words, and OpenAI's throws at `content_filter`.
  if (refusal && reader.outline.hasResponseSchema)
    return { message: { ...message, content: null }, finish_reason: 'stop' };
  return { message, finish_reason: FINISH_REASONS[done.stop_reason] ?? 'stop' };
}

/** Only the calls that wait for the client: it would run any other a second time. */
function toolCallsOf(done: Done, steps: Step[], { tools = [] }: CompletionRequest) {
  const calls = waitingCalls(done, steps).map(({ callId: id, step: { name, arguments: json } }) =>
    tools.some((tool) => tool.type === 'custom' && tool.custom.name === name)
      ? { id, type: 'custom', custom: { name, input: inputIn(json) } }
      : { id, type: 'function', function: { name, arguments: json } },
  );
  return calls.length > 0 ? calls : undefined;
}

function joined(steps: Step[], type: 'text' | 'thinking'): string {
  const texts = steps.flatMap((step) => (step.type === type ? step : []));
  return texts
    .map(({ content, iteration }, at) => (at > 0 && texts[at - 1]?.iteration !== iteration ? PARAGRAPH : '') + content)
    .join('');
}

/** The cited pages, with their places in the one text that the client gets. */
function annotationsOf(kept: Step[], steps: Step[]): object[] {
  return kept.flatMap((step, at) => {
    if (step.type !== 'text') return [];
    const offset = joined(kept.slice(0, at + 1), 'text').length - step.content.length;
    return sourcesOf(step, steps).flatMap(({ url, title = '', start = 0, end = step.content.length }) =>
      url
        ? { type: 'url_citation', url_citation: { url, title, start_index: offset + start, end_index: offset + end } }
        : [],
    );
  });
}
