import { hasOpenCalls, waitingCalls } from '../log/calls.ts';
import type { Attempt, Entry, RunStart } from '../log/entries.ts';
import { callAt } from '../log/fold-calls.ts';
import { forCaller } from '../log/messages.ts';
import type { RunState } from '../log/state.ts';
import { outputOf, pendingOf, statusAfter, usageOf } from '../log/views.ts';
import { objectJson } from '../model/history.ts';
import { stepId } from '../protocol/stream.ts';
import { integersAsStrings, tryParseExact } from '../support/exact-json.ts';
import type { JsonObject } from '../support/json.ts';
import type { MadeCall, Observations } from './hooks.ts';

/** A new entry of a run's log. Of the first, only the type is needed: the state has the rest. */
export type Occurrence = Exclude<Entry, RunStart> | Pick<RunStart, 'type'>;

type Rows = { [Name in keyof Observations]: (state: RunState, entry: Occurrence) => Observations[Name] | false };

/** Each gives what its observer is told, if the entry concerns it. */
export const OBSERVATIONS: Rows = {
  onRunStart: ({ model, input }, entry) => entry.type === 'run.started' && { model, input: input.map(forCaller) },
  onModelCall: (state, entry) => 'attempt' in entry && modelCall(state, entry),
  onToolCall: (state, entry) => entry.type === 'call.finished' && toolCall(state, entry),
  onIteration: (state, entry) => endsIteration(state, entry) && iteration(state),
  onPause: (state, entry) => entry.type === 'run.paused' && !state.paused?.isRepeat && pause(state),
  onRunEnd: (state, entry) => entry.type === 'run.ended' && runEnd(state, entry),
};

/** A long integer is shown as a string, since a bigint would break a hook that writes the arguments as JSON. */
export function madeCall(id: string, name: string, json: string): MadeCall {
  return { id, name, arguments: json, args: integersAsStrings(tryParseExact(objectJson(json))) as JsonObject };
}

function endsIteration(state: RunState, { type }: Occurrence): boolean {
  if (type === 'output.accepted' || type === 'answer.denied') return true;
  const answered = (type === 'model.finished' || type === 'answer.passed') && !state.spec.responseSchema;
  return (answered || type === 'call.finished') && !hasOpenCalls(state);
}

function modelCall(
  { origin }: RunState,
  { attempt, finish }: { attempt: Attempt; finish?: string },
): Observations['onModelCall'] {
  const { model, durationMs, firstTokenMs, requestId: providerRequestId, error } = attempt;
  const runRequestId = origin?.requestId;
  const ids = { requestId: providerRequestId ?? runRequestId, providerRequestId, runRequestId };
  return { model, usage: usageOf([attempt]), durationMs, firstTokenMs, ...ids, finish, error };
}

function toolCall(
  state: RunState,
  { step, result }: Extract<Entry, { type: 'call.finished' }>,
): Observations['onToolCall'] {
  const { id, name, revised, arguments: asked } = callAt(state, step);
  return {
    id,
    name,
    arguments: revised ?? asked,
    result: result.content,
    success: !result.code,
    code: result.code,
    durationMs: result.durationMs ?? 0,
  };
}

function iteration({ iterations }: RunState): Observations['onIteration'] {
  const last = iterations.at(-1);
  return { iteration: iterations.length, text: last?.text ?? '', tools: last?.calls.map(({ name }) => name) ?? [] };
}

function pause(state: RunState): Observations['onPause'] {
  const calls = waitingCalls(state).map((call) => ({
    stepId: stepId(call.step),
    ...madeCall(call.id, call.name, call.revised ?? call.arguments),
  }));
  return { pending: pendingOf(state), calls };
}

function runEnd(state: RunState, { outcome }: Extract<Entry, { type: 'run.ended' }>): Observations['onRunEnd'] {
  const { model, iterations, attempts } = state;
  return {
    status: statusAfter(outcome),
    model,
    iterations: iterations.length,
    usage: usageOf(attempts),
    content: iterations.at(-1)?.text ?? '',
    ...('reason' in outcome ? { stopReason: outcome.reason, ...outputOf(state) } : { errorCode: outcome.failure.code }),
  };
}
