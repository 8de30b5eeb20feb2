import type { Attempt, Entry, RunStart } from '../log/entries.ts';
import { callAt } from '../log/fold-calls.ts';
import { forCaller } from '../log/messages.ts';
import { hasOpenCalls, type RunState } from '../log/state.ts';
import { pendingOf, statusAfter, usageOf } from '../log/views.ts';
import { isObject } from '../support/json.ts';
import type { Hooks, Interventions, Observations } from './hooks.ts';

/** A new entry of a run's log. Of the first, only the type is needed: the state has the rest. */
export type Occurrence = Exclude<Entry, RunStart> | Pick<RunStart, 'type'>;

export type ObserverRows = {
  /** Gives what the observer is told, if the entry concerns it. */
  [Name in keyof Observations]: { watch(state: RunState, entry: Occurrence): Observations[Name] | false };
};

export type InterventionRows = {
  [Name in keyof Interventions]: {
    /** Makes a verdict of whatever the hook returned, or throws. */
    read(returned: unknown): Interventions[Name]['verdict'];
    /** The verdict where the hook throws, hangs or returns nonsense. */
    onFailure: Interventions[Name]['verdict'];
  };
};

export const CHECK_FAILED = 'The check of whether it may run failed.';

/** Every hook. The config's schema and the runner both go by this table. */
export const HOOKS: ObserverRows & InterventionRows & Record<keyof Hooks, unknown> = {
  onRunStart: {
    watch: ({ model, input }, entry) => entry.type === 'run.started' && { model, input: input.map(forCaller) },
  },
  onModelCall: { watch: (_, entry) => 'attempt' in entry && modelCall(entry) },
  onToolCall: { watch: (state, entry) => entry.type === 'call.finished' && toolCall(state, entry) },
  onIteration: { watch: (state, entry) => endsIteration(state, entry) && iteration(state) },
  onPause: { watch: (state, entry) => entry.type === 'run.paused' && { pending: pendingOf(state) } },
  onRunEnd: { watch: (state, entry) => entry.type === 'run.ended' && runEnd(state, entry) },
  beforeToolCall: { read: readToolVerdict, onFailure: { deny: CHECK_FAILED } },
  beforeCompaction: { read: (guidance) => (typeof guidance === 'string' ? guidance : ''), onFailure: '' },
};

function readToolVerdict(returned: unknown): Interventions['beforeToolCall']['verdict'] {
  if (returned === undefined || returned === null) return {};
  if (isObject(returned) && 'deny' in returned) return { deny: typeof returned.deny === 'string' ? returned.deny : '' };
  if (isObject(returned) && isObject(returned.args)) return { args: JSON.parse(JSON.stringify(returned.args)) };
  throw new Error('beforeToolCall must return { args }, { deny } or nothing.');
}

function endsIteration(state: RunState, { type }: Occurrence): boolean {
  if (type === 'output.accepted') return true;
  const answered = type === 'model.finished' && !state.spec.responseSchema;
  return (answered || type === 'call.finished') && !hasOpenCalls(state);
}

function modelCall({ attempt, finish }: { attempt: Attempt; finish?: string }): Observations['onModelCall'] {
  const { model, durationMs, firstTokenMs, requestId, error } = attempt;
  return { model, usage: usageOf([attempt]), durationMs, firstTokenMs, requestId, finish, error };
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

function runEnd(
  { model, iterations, attempts }: RunState,
  { outcome }: Extract<Entry, { type: 'run.ended' }>,
): Observations['onRunEnd'] {
  return {
    status: statusAfter(outcome),
    model,
    iterations: iterations.length,
    usage: usageOf(attempts),
    content: iterations.at(-1)?.text ?? '',
    ...('reason' in outcome ? { stopReason: outcome.reason } : { errorCode: outcome.failure.code }),
  };
}
