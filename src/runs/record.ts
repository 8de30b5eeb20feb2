import type { RunStatus } from '../protocol/events.ts';
import type { RunListing, RunRecord } from '../protocol/resources.ts';
import type { Feed } from './feed.ts';
import type { RunState } from './state.ts';
import { endingOf, pendingOf, statusAfter, summaryOf, usageOf } from './views.ts';

export function statusOf({ state, queued, standsStill }: Feed): RunStatus {
  if (state.ended) return statusAfter(state.ended.outcome);
  if (queued) return 'queued';
  return standsStill ? 'paused' : 'running';
}

/** A whole run in one object. */
export function recordOf(feed: Feed): RunRecord {
  const { state } = feed;
  return {
    id: state.id,
    owner: state.owner,
    status: statusOf(feed),
    created_at: new Date(state.createdAt).toISOString(),
    ended_at: state.ended && new Date(state.ended.at).toISOString(),
    ...(feed.standsStill ? endingFields(state) : summaryOf(state)),
    pending: pendingOf(state),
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

export function listingOf(feed: Feed): RunListing {
  const { input, steps, messages, model_calls, content, history, output, ...listing } = recordOf(feed);
  return listing;
}

function endingFields(state: RunState) {
  const { event, data } = endingOf(state);
  if (event === 'done') return data;
  return { ...summaryOf(state), error: { code: data.code, message: data.content, retryable: data.retryable } };
}
