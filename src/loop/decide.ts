import type { Outcome } from '../runs/entries.ts';
import { type Call, type Iteration, isWaiting, openCalls, type RunState } from '../runs/state.ts';
import type { JsonObject } from '../support/json.ts';

export type Action =
  | { type: 'call_model' }
  | { type: 'run_tools' }
  | { type: 'skip_calls'; calls: Call[]; code: 'cancelled' | 'not_run'; why: string }
  | { type: 'check_output'; schema: JsonObject }
  | { type: 'join_messages' }
  | { type: 'pause' }
  | { type: 'end'; outcome: Outcome };

/** What a run does next. It follows from the state alone, so any process that reads the log can carry on. */
export function decide(state: RunState): Action {
  const calls = openCalls(state);
  if (calls.length > 0) return decideCalls(state, calls);
  const { responseSchema } = state.spec;
  if (responseSchema && awaitsCheck(state.iterations.at(-1))) return { type: 'check_output', schema: responseSchema };
  const outcome = outcomeOf(state);
  if (state.held && !outcome && !state.steered) return { type: 'pause' };
  // Also when the run is stopping: a message that was acknowledged is never lost.
  if (state.joining.length > 0) return { type: 'join_messages' };
  return outcome ? { type: 'end', outcome } : { type: 'call_model' };
}

const awaitsCheck = (last?: Iteration) =>
  last?.finish && last.finish !== 'refusal' && last.calls.length === 0 && !last.isOutput;

export const isOverBudget = ({ spec, tokensUsed }: RunState): boolean =>
  tokensUsed >= (spec.maxTotalTokens ?? Infinity);

/** Undone iterations were model calls too. A message that has joined gets its answer even at the cap. */
const iterationsLeft = (state: RunState) =>
  Math.max(state.spec.maxIterations - state.iterations.length - state.undone.length, state.owesAnswer ? 1 : 0);

/** Whether the next model call is the last, and is to be made with tools switched off. */
export const mustAnswer = (state: RunState): boolean =>
  state.spec.onMaxIterations === 'answer' && iterationsLeft(state) <= 1;

function decideCalls(state: RunState, calls: Call[]): Action {
  const skip = (why: string, code: 'cancelled' | 'not_run' = 'not_run'): Action => ({
    type: 'skip_calls',
    calls,
    code,
    why,
  });
  const { stopping } = state;
  const last = state.iterations.at(-1);
  if (stopping && 'reason' in stopping && stopping.reason === 'cancelled')
    return skip('the run was cancelled', 'cancelled');
  if (stopping) return skip('the run ended early');
  if (last?.finish === 'refusal') return skip('the model refused the request');
  if (last?.toolChoice === 'none') return skip('tools are switched off, so answer without them');
  if (iterationsLeft(state) === 0) return skip('the run reached its limit of iterations');
  if (isOverBudget(state)) return skip('the run has spent its budget of tokens');
  return calls.every(isWaiting) ? { type: 'pause' } : { type: 'run_tools' };
}

/** How the run would end now, if it has no reason to go on. */
function outcomeOf(state: RunState): Outcome | undefined {
  const last = state.iterations.at(-1);
  // An answer that was complete stands, even if a cancel has come since.
  if (last?.finish && !state.owesAnswer && (last.calls.length === 0 || last.finish === 'refusal'))
    return outcomeOfAnswer(state, last);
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
