import { awaitsChild, isAtWork, isReady, liveChildren, openCalls } from '../log/calls.ts';
import type { Outcome, RunFailure } from '../log/entries.ts';
import { type Call, type Iteration, isOverBudget, iterationsLeft, offeredBy, type RunState } from '../log/state.ts';
import type { Action, Facts } from './action.ts';
import { decideAfterFailure, decideModelCall } from './decide-model.ts';
import { decideHandoff } from './handoff.ts';
import type { ModelFailure } from './model/call-model.ts';
import { MAX_WRONG_ANSWERS } from './model/check-output.ts';

/** Without a limit, one run that brings its process down would bring down one node after another. */
export const MAX_CRASHES = 6;

export const CRASHED_TOO_OFTEN: RunFailure = {
  code: 'internal',
  message: `The server crashed ${MAX_CRASHES} times while this run got no further, so the run was given up.`,
  retryable: false,
};

/**
 * What a run does next. It changes nothing and waits for nothing, so any process that reads the log can carry on.
 * `failure` is given when the last action was a model call that failed.
 */
export function decide(state: RunState, facts: Facts, failure?: ModelFailure): Action {
  if (failure) return decideAfterFailure(state, facts, failure);
  const hopeless = !state.stopping && reasonToGiveUp(state, facts);
  if (hopeless) return { type: 'fail', failure: hopeless };
  if (state.provisional && !state.stopping) return { type: 'confirm_agent' };
  const calls = openCalls(state);
  if (calls.length > 0) return decideCalls(state, calls);
  // Those of an iteration that has been undone.
  if (state.children && liveChildren(state).length > 0) return { type: 'wait_for_children' };
  const handoff = decideHandoff(state);
  if (handoff) return handoff;
  const { responseSchema } = state.spec;
  if (responseSchema && awaitsCheck(state)) return { type: 'check_output', schema: responseSchema };
  const outcome = outcomeOf(state);
  if (state.awaitsResume && !outcome && !state.steered) return { type: 'pause' };
  // Also when the run is stopping: a message that was acknowledged is never lost.
  if (state.joining.length > 0) return { type: 'join_messages' };
  return outcome ? { type: 'end', outcome } : decideModelCall(state, facts);
}

function reasonToGiveUp({ wrongAnswers, correction }: RunState, { crashes }: Facts): RunFailure | undefined {
  if (crashes >= MAX_CRASHES) return CRASHED_TOO_OFTEN;
  if (wrongAnswers < MAX_WRONG_ANSWERS) return undefined;
  const message = `${MAX_WRONG_ANSWERS} answers in a row did not fit response_schema. The last: ${correction?.problems}`;
  return { code: 'invalid_output', message, retryable: true };
}

/** The model has said all that it meant to. */
const isComplete = (last?: Iteration): last is Iteration => last?.finish !== undefined && last.finish !== 'pause';

function awaitsCheck({ iterations, spec }: RunState): boolean {
  const last = iterations.at(-1);
  if (!isComplete(last) || last.calls.length > 0 || last.isOutput) return false;
  // OpenAI's clients expect to be told of a cut answer, and then raise their limit.
  return last.finish !== 'refusal' && !(last.finish === 'length' && spec.unattended);
}

function decideCalls(state: RunState, calls: Call[]): Action {
  const skip = (why: string, code: 'cancelled' | 'not_run' = 'not_run'): Action => {
    // A run ends after its children, so that none outlives it and all are counted.
    const left = calls.filter((call) => !(awaitsChild(call) && call.child?.isCancelled));
    return left.length > 0 ? { type: 'skip_calls', calls: left, code, why } : { type: 'wait_for_children' };
  };
  const { stopping } = state;
  const last = state.iterations.at(-1);
  if (stopping && 'reason' in stopping && stopping.reason === 'cancelled')
    return skip('the run was cancelled', 'cancelled');
  if (stopping) return skip('the run ended early');
  if (last?.finish === 'refusal') return skip('the model refused the request');
  if ((last?.direction?.toolChoice ?? last?.toolChoice) === 'none')
    return skip('tools are switched off, so answer without them');
  if (iterationsLeft(state) === 0) return skip('the run reached its limit of iterations');
  if (isOverBudget(state)) return skip('the run has spent its budget of tokens');
  const lists = last?.direction?.tools;
  const isOffered = offeredBy(lists);
  const barred = lists ? calls.filter(({ name }) => !isOffered(name)) : [];
  if (barred.length > 0) return { type: 'skip_calls', calls: barred, code: 'not_run', why: 'it was not on offer' };
  const handoff = decideHandoff(state);
  if (handoff) return handoff;
  if (calls.some(isReady)) return { type: 'run_tools' };
  return liveChildren(state).some(isAtWork) ? { type: 'wait_for_children' } : { type: 'pause' };
}

/** How the run would end now, if it has no reason to go on. */
function outcomeOf(state: RunState): Outcome | undefined {
  const last = state.iterations.at(-1);
  // An answer or a summary that was complete stands, even if a cancel has come since.
  if (isComplete(last) && !state.owesAnswer && (last.calls.length === 0 || last.finish === 'refusal'))
    return outcomeOfAnswer(state, last);
  if (state.kind === 'compaction' && state.compactions.length > 0 && !isOverBudget(state)) return { reason: 'stop' };
  if (state.stopping) return state.stopping;
  if (isOverBudget(state)) return { reason: 'budget' };
  return iterationsLeft(state) === 0 ? outcomeAtCap(state) : undefined;
}

function outcomeOfAnswer(state: RunState, { finish, text }: Iteration): Outcome {
  if (finish === 'length' || finish === 'refusal') return { reason: finish };
  const { onMaxIterations, tools } = state.spec;
  if (onMaxIterations === 'answer' && iterationsLeft(state) === 0 && tools.length > 0)
    return { reason: 'max_iterations' };
  return { reason: /\S/.test(text) ? 'stop' : 'empty' };
}

function outcomeAtCap({ spec }: RunState): Outcome {
  if (spec.onMaxIterations === 'answer') return { reason: 'max_iterations' };
  const message = `The model was still calling tools after ${spec.maxIterations} iterations. Raise max_iterations, or set on_max_iterations to "answer".`;
  return { failure: { code: 'max_iterations', message, retryable: false } };
}
