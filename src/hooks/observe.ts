import type { Logger } from 'pino';
import type { Attempt, Entry } from '../runs/entries.ts';
import { callAt } from '../runs/fold-calls.ts';
import { openCalls, type RunState } from '../runs/state.ts';
import { pendingOf, statusAfter, usageOf } from '../runs/views.ts';
import type { Observations, Observer, RunInfo } from './hooks.ts';

export function runInfo({ id, origin, createdAt, owner, claims, spec, conversation, metadata }: RunState): RunInfo {
  return {
    runId: id,
    requestId: origin?.requestId,
    traceparent: origin?.traceparent,
    createdAt,
    owner,
    claims,
    context: spec.context ?? {},
    agent: spec.agent,
    conversationId: conversation?.id,
    metadata,
  };
}

/** Tells observers what a run's new entries mean. Entries that are only read back from the store never come here. */
export class Observers {
  private readonly observers: Observer[];
  private readonly logger: Logger;

  constructor(observers: Observer[], logger: Logger) {
    this.observers = observers;
    this.logger = logger;
  }

  started(state: RunState): void {
    this.tell('onRunStart', state, () => ({ model: state.model, input: state.input }));
  }

  applied(state: RunState, entry: Entry): void {
    if ('attempt' in entry) this.tell('onModelCall', state, () => modelCall(entry.attempt));
    if (entry.type === 'call.finished') this.tell('onToolCall', state, () => toolCall(state, entry));
    if (endsIteration(state, entry)) this.tell('onIteration', state, () => iteration(state));
    if (entry.type === 'run.paused') this.tell('onPause', state, () => ({ pending: pendingOf(state) }));
    if (entry.type === 'run.ended') this.tell('onRunEnd', state, () => runEnd(state, entry));
  }

  private tell<Name extends keyof Observations>(name: Name, state: RunState, describe: () => Observations[Name]): void {
    let event: (RunInfo & Observations[Name]) | undefined;
    for (const observer of this.observers) {
      const listener = observer[name];
      if (!listener) continue;
      event ??= Object.assign(runInfo(state), describe());
      const told = event;
      Promise.resolve()
        .then(() => listener(told))
        .catch((error) => this.logger.error({ err: error, run_id: state.id, hook: name }, 'hook failed'));
    }
  }
}

/** The operator's observers get copies, so that they cannot change a run by accident. */
export function withCopies(observer: Observer): Observer {
  const copying = (listener: (event: never) => unknown) => (event: never) => listener(structuredClone(event));
  return Object.fromEntries(Object.entries(observer).map(([name, listener]) => [name, listener && copying(listener)]));
}

function endsIteration(state: RunState, { type }: Entry): boolean {
  if (type === 'output.accepted') return true;
  const answered = type === 'model.finished' && !state.spec.responseSchema;
  return (answered || type === 'call.finished') && openCalls(state).length === 0;
}

function modelCall(attempt: Attempt): Observations['onModelCall'] {
  const { model, durationMs, firstTokenMs, requestId, error } = attempt;
  return { model, usage: usageOf([attempt]), durationMs, firstTokenMs, requestId, error };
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
