import type { Outcome } from '../runs/entries.ts';
import { type Call, type Iteration, openCalls, type RunState } from '../runs/state.ts';

export type Action =
  | { type: 'call_model' }
  | { type: 'run_tools' }
  | { type: 'skip_calls'; calls: Call[]; code: 'cancelled' | 'not_run'; why: string }
  | { type: 'end'; outcome: Outcome };

/** What a run does next. It follows from the state alone, so any process that reads the log can carry on. */
export function decide(state: RunState): Action {
  const last = state.iterations.at(-1);
  const calls = openCalls(state);
  if (calls.length > 0) return decideCalls(state, calls);
  // An answer that was complete stands, even if a cancel has come since.
  if (last?.finish && (last.calls.length === 0 || last.finish === 'refusal')) {
    return { type: 'end', outcome: outcomeOfAnswer(state, last) };
  }
  if (state.stopping) return { type: 'end', outcome: state.stopping };
  if (iterationsLeft(state) <= 0) return { type: 'end', outcome: outcomeAtCap(state) };
  return { type: 'call_model' };
}

const iterationsLeft = (state: RunState) => state.spec.maxIterations - state.iterations.length;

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
  if (stopping && 'reason' in stopping && stopping.reason === 'cancelled')
    return skip('the run was cancelled', 'cancelled');
  if (stopping) return skip('the run ended early');
  if (state.iterations.at(-1)?.finish === 'refusal') return skip('the model refused the request');
  if (iterationsLeft(state) <= 0) return skip('the run reached its limit of iterations');
  return { type: 'run_tools' };
}

function outcomeOfAnswer(state: RunState, { finish, text }: Iteration): Outcome {
  if (finish === 'length' || finish === 'refusal') return { reason: finish };
  const toolsWereOff =
    state.spec.onMaxIterations === 'answer' && iterationsLeft(state) <= 0 && state.spec.tools.length > 0;
  if (toolsWereOff) return { reason: 'max_iterations' };
  return { reason: /\S/.test(text) ? 'stop' : 'empty' };
}

function outcomeAtCap({ spec }: RunState): Outcome {
  if (spec.onMaxIterations === 'answer') return { reason: 'max_iterations' };
  const message = `The model was still calling tools after ${spec.maxIterations} iterations. Raise max_iterations, or set on_max_iterations to "answer".`;
  return { failure: { code: 'max_iterations', message, retryable: false } };
}
