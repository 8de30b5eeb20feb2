import type { RunRecord } from '../protocol/resources.ts';
import type { Feed } from './feed.ts';
import type { RunState } from './state.ts';
import { endingOf, statusAfter, summaryOf, usageOf } from './views.ts';

/** A whole run in one object. */
export function recordOf(feed: Feed): RunRecord {
  const { state } = feed;
  return {
    id: state.id,
    status: state.ended ? statusAfter(state.ended.outcome) : 'running',
    created_at: new Date(state.createdAt).toISOString(),
    ended_at: state.ended && new Date(state.ended.at).toISOString(),
    ...outcomeFields(state),
    input: state.input,
    steps: feed.steps(),
    model_calls: state.attempts.map((attempt) => ({
      model: attempt.model,
      usage: usageOf([attempt]),
      request_id: attempt.requestId,
      duration_ms: attempt.durationMs,
    })),
  };
}

function outcomeFields(state: RunState) {
  const ending = state.ended && endingOf(state, state.ended.outcome);
  if (ending?.event !== 'error') return ending?.data ?? summaryOf(state);
  const { code, content, retryable } = ending.data;
  return { ...summaryOf(state), error: { code, message: content, retryable } };
}
