import type { Progress, Step } from '../protocol/events.ts';
import { stepIndexOf } from '../protocol/stream.ts';
import { type CallResult, failure } from '../tools/result.ts';
import { findShownCall } from './calls.ts';
import type { InboxItem, Logged, Outcome, Report, ReportedCall, RunStart, Settlement } from './entries.ts';
import type { Call, RunState } from './state.ts';
import { answerOf, outputOf } from './views.ts';

// What the runs of a tree tell each other. It is stored with the row of the log that gave rise to it, and so only once.

export interface Letter {
  runId: string;
  item: InboxItem;
}

export interface NewChild {
  id: string;
  start: Logged<RunStart>;
}

export interface Mail {
  rootId: string;
  /** The parent's report is among them. */
  letters: Letter[];
  children: NewChild[];
}

/** How far a run's state had come when it last wrote. */
export interface Mark {
  changes: number;
  costs: number;
  letters: number;
}

const REASONS: Partial<Record<Extract<Outcome, { reason: string }>['reason'], string>> = {
  cancelled: 'was cancelled',
  budget: 'ran out of tokens',
  refusal: 'refused the task',
  empty: 'gave no answer',
  length: 'was cut off at its limit of tokens',
};

export const markOf = ({ changes, costs, letters }: RunState): Mark => ({
  changes: changes.length,
  costs: costs.length,
  letters: letters?.length ?? 0,
});

/** Nothing, for a run that is in no tree, or that has nothing to say and does not settle. */
export function mailOf(state: RunState, since: Mark, children: NewChild[], settlement?: Settlement): Mail | undefined {
  const { id, parent } = state;
  if (!parent && !state.children) return undefined;
  const letters = state.letters?.slice(since.letters) ?? [];
  const report = parent && reportOf(state, since, settlement);
  if (report) letters.push({ runId: parent.runId, item: report });
  return letters.length + children.length > 0 ? { rootId: parent?.rootId ?? id, letters, children } : undefined;
}

function reportOf(state: RunState, since: Mark, settlement?: Settlement): Report | undefined {
  const costs = state.costs.slice(since.costs).map(({ tokens, cost, estimated }) => ({ tokens, cost, estimated }));
  const calls = changedCalls(state, since).flatMap((call) => reported(state, call) ?? []);
  const isPaused = settlement?.type === 'run.paused' || undefined;
  const result = settlement?.type === 'run.ended' ? resultOf(state, settlement.outcome) : undefined;
  if (costs.length + calls.length === 0 && !isPaused && !result) return undefined;
  const progress = result ? undefined : progressOf(state, isPaused);
  return { type: 'report', runId: state.id, costs, calls, progress, isPaused, result };
}

function changedCalls(state: RunState, since: Mark): Call[] {
  const stepOf = (change: Step | 'ending') => {
    if (change === 'ending') return [];
    if (change.type === 'tool_call') return change.index;
    return change.type === 'tool_result' ? stepIndexOf(change.id_ref) : [];
  };
  const steps = new Set(state.changes.slice(since.changes).flatMap(stepOf));
  return [...steps].flatMap((step) => findShownCall(state, step) ?? []);
}

/** Only a call that has waited concerns the root's caller. */
function reported({ id, spec, parent }: RunState, call: Call): ReportedCall | undefined {
  const { step, name, hidden, wait, earlierWaits, approval, reply, result } = call;
  if (!wait) return undefined;
  return {
    step,
    origin: call.via?.origin ?? { runId: id, step, agent: spec.agent, hidden: parent?.hidden },
    name,
    arguments: call.revised ?? call.arguments,
    hidden,
    wait,
    earlierWaits,
    approval,
    replied: reply && { by: call.replied?.by },
    result: result && { ...result, attachments: undefined },
  };
}

/** It has none of the model's own words, which the root's hooks would have had no say in. */
function progressOf({ iterations, spec }: RunState, isPaused = false): Progress {
  const called = new Set(iterations.at(-1)?.calls.map(({ name }) => name));
  const names = spec.tools.filter((name) => called.has(name));
  const message = names.length > 0 ? `Calling ${names.join(', ')}` : 'Working';
  return { message: isPaused ? 'Waiting for an answer' : message, progress: iterations.length };
}

/** What a child's ending is to the call that started it. */
function resultOf(state: RunState, outcome: Outcome): CallResult {
  const calls = state.iterations.flatMap((iteration) => iteration.calls);
  const files = calls.flatMap(({ hidden, result }) => (!hidden && result?.files) || []);
  const made = files.length > 0 ? { files } : undefined;
  const mayHaveRun = calls.some(({ started, wait }) => (started ? !started.repeatable : wait?.kind === 'client_tool'));
  if ('failure' in outcome) {
    const { code, message } = outcome.failure;
    return { ...failure(code === 'timeout' ? code : 'failed', `The agent failed: ${message}`, mayHaveRun), ...made };
  }
  const { content, sources } = answerOf(state);
  const why = REASONS[outcome.reason];
  if (why) {
    const said = content && outcome.reason !== 'cancelled' ? ` It had written: ${content}` : '';
    const code = outcome.reason === 'cancelled' ? 'cancelled' : 'failed';
    return { ...failure(code, `The agent ${why}.${said}`, mayHaveRun), ...made };
  }
  const { output } = outputOf(state);
  return { content: output === undefined ? content : JSON.stringify(output), sources, ...made };
}
