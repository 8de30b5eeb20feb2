import { sum } from '../model/tokens.ts';
import type { Ending, RunStatus, RunSummary, Usage } from '../protocol/events.ts';
import type { Outcome } from './entries.ts';
import { forCaller } from './messages.ts';
import type { RunState } from './state.ts';

// What callers see of a run's state.

export function usageOf(attempts: RunState['attempts']): Usage {
  const total = (kind: 'prompt' | 'completion' | 'cached' | 'reasoning') =>
    sum(attempts, ({ tokens }) => tokens[kind] ?? 0);
  const [prompt, completion] = [total('prompt'), total('completion')];
  const usage: Usage = { prompt_tokens: prompt, completion_tokens: completion, total_tokens: prompt + completion };
  if (attempts.some(({ tokens }) => tokens.cached !== undefined)) usage.cached_tokens = total('cached');
  if (attempts.some(({ tokens }) => tokens.reasoning !== undefined)) usage.reasoning_tokens = total('reasoning');
  if (attempts.some(({ estimated }) => estimated)) usage.estimated = true;
  return usage;
}

/** Messages are numbered through a run, its input first. */
export const messageId = (runId: string, position: number): string => `${runId}-${position}`;

export function summaryOf(state: RunState): RunSummary {
  const usage = usageOf(state.attempts);
  return {
    run_id: state.id,
    message_id: messageId(state.id, state.input.length + state.messages.length - 1),
    model: state.spec.model,
    iterations: state.iterations.length,
    token_count: usage.completion_tokens,
    usage,
    messages: state.messages.map(forCaller),
  };
}

export function endingOf(state: RunState, outcome: Outcome): Ending {
  if ('reason' in outcome) {
    const content = state.iterations.at(-1)?.text ?? '';
    return { event: 'done', data: { ...summaryOf(state), stop_reason: outcome.reason, content } };
  }
  const { code, message, retryable, requestId } = outcome.failure;
  const data = { content: message, code, retryable, ...(requestId && { provider_request_id: requestId }) };
  return { event: 'error', data: { ...data, ...summaryOf(state) } };
}

export function statusAfter(outcome: Outcome): RunStatus {
  if ('failure' in outcome) return 'failed';
  return outcome.reason === 'cancelled' ? 'cancelled' : 'done';
}
