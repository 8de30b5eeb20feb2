import { sum } from '../model/tokens.ts';
import type { Ending, Pending, RunStatus, RunSummary, Source, Step, Usage } from '../protocol/events.ts';
import type { RunListing, RunRecord } from '../protocol/resources.ts';
import { stepId } from '../protocol/stream.ts';
import { isQuestion, openCalls, waitingCalls } from './calls.ts';
import type { Cost, Outcome } from './entries.ts';
import { forCaller, messageId, resultMessages } from './messages.ts';
import { parseOutput } from './output.ts';
import { compacted, type RunState } from './state.ts';

// What callers see of a run's state.

export function usageOf(attempts: Cost[]): Usage {
  const total = (kind: 'prompt' | 'completion' | 'cached' | 'cacheWrites' | 'reasoning') =>
    sum(attempts, ({ tokens }) => tokens[kind] ?? 0);
  const [prompt, completion] = [total('prompt'), total('completion')];
  const usage: Usage = { prompt_tokens: prompt, completion_tokens: completion, total_tokens: prompt + completion };
  if (attempts.some(({ tokens }) => tokens.cached !== undefined)) usage.cached_tokens = total('cached');
  if (total('cacheWrites') > 0) usage.cache_write_tokens = total('cacheWrites');
  if (attempts.some(({ tokens }) => tokens.reasoning !== undefined)) usage.reasoning_tokens = total('reasoning');
  const spent = attempts.filter(({ tokens }) => tokens.prompt + tokens.completion > 0);
  if (spent.length > 0 && spent.every(({ cost }) => cost !== undefined))
    usage.cost = Number(sum(spent, ({ cost = 0 }) => cost).toFixed(10));
  if (attempts.some(({ estimated }) => estimated)) usage.estimated = true;
  return usage;
}

export function summaryOf(state: RunState): RunSummary {
  const { input, conversation } = state;
  const unfinished = openCalls(state).length > 0 ? resultMessages(state, state.iterations.at(-1)?.calls ?? []) : [];
  return {
    ...factsOf(state),
    messages: [...state.messages, ...unfinished].map(forCaller),
    ...(state.compactions.length > 0 &&
      !conversation && { history: compacted(state, [...input, ...state.messages, ...unfinished]).map(forCaller) }),
  };
}

function factsOf(state: RunState): Omit<RunSummary, 'messages'> {
  const { id, conversation, metadata } = state;
  const usage = usageOf(state.costs);
  const input = state.ended?.missedTurn ? [] : state.input;
  const lastIndex = input.length + state.messages.length - 1;
  const userIndex = input.findLastIndex(({ role }) => role === 'user');
  return {
    run_id: id,
    message_id: lastIndex < 0 ? (conversation?.parentId ?? id) : messageId(id, lastIndex),
    ...(conversation && {
      conversation_id: conversation.id,
      user_message_id: userIndex < 0 ? conversation.parentId : messageId(id, userIndex),
    }),
    ...(state.parent && { parent_run_id: state.parent.runId }),
    ...(metadata && { metadata }),
    ...(state.joining.length > 0 && { joining: state.joining }),
    ...(state.spec.agent !== undefined && { agent: state.spec.agent }),
    model: state.model,
    iterations: state.iterations.length,
    token_count: usage.completion_tokens,
    usage,
  };
}

export function pendingOf(state: RunState): Pending[] {
  return waitingCalls(state).flatMap(({ step, wait, hidden, via, earlierWaits = 0 }) => {
    if (!wait) return [];
    const { expiresAt, role, ...need } = wait;
    return {
      step_id: stepId(step),
      // A tool's own words may repeat its arguments.
      ...(hidden && 'message' in need ? { ...need, message: undefined } : need),
      ...(isQuestion(wait) && { question: earlierWaits }),
      ...(role && { role }),
      ...(via && { run_id: via.origin.runId, agent: via.origin.agent }),
      expires_at: new Date(expiresAt).toISOString(),
    };
  });
}

export function answerOf(state: RunState): { content: string; sources?: Source[] } {
  const { iterations } = state;
  // An answer that the provider paused is one answer, in several iterations.
  const first = iterations.findLastIndex(({ finish }, at) => finish !== 'pause' && at < iterations.length - 1) + 1;
  const texts = iterations.slice(first).map(({ text }) => text);
  const content = texts.join('');
  const sources = sourcesOf(state.steps);
  return { content, ...(sources.length > 0 && { sources }) };
}

/** The event with which a stream ends. Without an outcome, it is that of a pause. */
export function endingOf(state: RunState, outcome = state.ended?.outcome): Ending {
  const answer = answerOf(state);
  if (!outcome)
    return {
      event: 'done',
      data: { ...summaryOf(state), stop_reason: 'paused', ...answer, pending: pendingOf(state) },
    };
  if ('reason' in outcome)
    return { event: 'done', data: { ...summaryOf(state), stop_reason: outcome.reason, ...answer, ...outputOf(state) } };
  const { code, message, retryable, retryAfterMs, requestId } = outcome.failure;
  const data = {
    content: message,
    code,
    retryable,
    ...(retryAfterMs && { retry_after: Math.ceil(retryAfterMs / 1000) }),
    ...(requestId && { provider_request_id: requestId }),
  };
  return { event: 'error', data: { ...data, ...summaryOf(state) } };
}

export function outputOf({ iterations, owesAnswer }: RunState): { output?: unknown } {
  const last = iterations.at(-1);
  return last?.isOutput && !owesAnswer ? { output: parseOutput(last.text) } : {};
}

/** Each page or file once, without the places at which it was cited. */
function sourcesOf(steps: Step[]): Source[] {
  const distinct = new Map<string | undefined, Source>();
  for (const step of steps) {
    if (!('sources' in step) || step.status === 'discarded') continue;
    for (const { start, end, ...source } of step.sources ?? []) {
      const key = source.url ?? source.file_id ?? source.title;
      distinct.set(key, { ...source, ...distinct.get(key) });
    }
  }
  return [...distinct.values()];
}

export function statusAfter(outcome: Outcome): RunStatus {
  if ('failure' in outcome) return 'failed';
  return outcome.reason === 'cancelled' ? 'cancelled' : 'done';
}

/** A run without its text. */
export function listingOf(state: RunState, status: RunStatus): RunListing {
  return {
    id: state.id,
    owner: state.owner,
    status,
    created_at: new Date(state.createdAt).toISOString(),
    ended_at: state.ended && new Date(state.ended.at).toISOString(),
    ...factsOf(state),
    ...(state.ended ? outcomeFields(state.ended.outcome) : status === 'paused' && { stop_reason: 'paused' }),
    pending: pendingOf(state),
  };
}

function outcomeFields(outcome: Outcome): Pick<RunListing, 'stop_reason' | 'error'> {
  if ('reason' in outcome) return { stop_reason: outcome.reason };
  const { code, message, retryable } = outcome.failure;
  return { error: { code, message, retryable } };
}

/** A whole run in one object. */
export function recordOf(state: RunState, status: RunStatus, steps: Step[]): RunRecord {
  const listing = listingOf(state, status);
  return {
    ...listing,
    ...(listing.stop_reason ? endingOf(state).data : summaryOf(state)),
    input: state.input.map(forCaller),
    steps,
    model_calls: state.attempts.map((attempt) => ({
      model: attempt.model,
      usage: usageOf([attempt]),
      request_id: attempt.requestId,
      duration_ms: attempt.durationMs,
    })),
  };
}
