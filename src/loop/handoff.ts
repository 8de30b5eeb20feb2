import type { ActiveRun } from '../live/active-run.ts';
import { hasOpenCalls, isReady, isWaiting } from '../log/calls.ts';
import { handoffsInLeg } from '../log/fold-handoff.ts';
import type { Call, RunState } from '../log/state.ts';
import { Refusal } from '../protocol/refusal.ts';
import { agentTool, targetOf } from '../tools/agent-tools.ts';
import { type CallResult, failure } from '../tools/result.ts';
import type { Action } from './action.ts';
import { authorizeCall } from './calls/authorize.ts';
import { resultFromLog } from './calls/run-tools.ts';
import type { LoopDependencies } from './dependencies.ts';

// A handoff's call gets its result before any pause, since a front end answers a pause only when no other call is
// open. The agent changes later, once every call of that answer has finished under the first agent's rules.

const MAX_HANDOFFS = 8;

/** What the last answer's handoffs need next, if anything. */
export function decideHandoff({ spec, iterations, stopping }: RunState): Action | undefined {
  const last = iterations.at(-1);
  if (!spec.handoffs || !last || last.handedOffFrom || stopping) return undefined;
  const [call, ...later] = last.calls.filter(({ name }) => targetOf(spec, 'handoffs', name));
  const agent = call && targetOf(spec, 'handoffs', call.name)?.agent;
  if (!call || !agent) return undefined;
  const losers = later.filter(({ result }) => !result);
  const why = 'only the first handoff of an answer counts. This one may be tried later';
  if (losers.length > 0) return { type: 'skip_calls', calls: losers, code: 'not_run', why };
  if (call.result) return call.result.code || last.unfinished > 0 ? undefined : { type: 'change_agent', agent };
  // The answer's other calls go first, until each has finished or waits.
  const isBehind = last.calls.some((other) => other !== call && !other.result && isReady(other));
  return isWaiting(call) || isBehind ? undefined : { type: 'try_handoff', call, agent };
}

/** Gives the call its result, or makes it wait for approval. If it was the last to finish, the agent changes at once. */
export async function tryHandoff(run: ActiveRun, call: Call, agent: string, deps: LoopDependencies): Promise<void> {
  const { state } = run;
  const { step } = call;
  const finish = (result: CallResult) => run.append({ type: 'call.finished', step, result });
  const refuse = (why: string) => finish(failure('denied', `The conversation stays with you. ${why}`));
  const known = resultFromLog(call);
  if (known) return finish(known);
  if (handoffsInLeg(state) >= MAX_HANDOFFS) return refuse(`It has been handed off ${MAX_HANDOFFS} times already.`);

  const verdict = await run.unlessInterrupted(
    authorizeCall(run, call, deps.tools.governed(agentTool('handoffs', { agent })), deps),
  );
  if (!verdict || run.interrupted) return;
  if (verdict.type === 'refuse') return finish(verdict.result);
  if (verdict.type === 'wait')
    return run.append({ type: 'call.waiting', step, wait: verdict.wait, arguments: verdict.arguments });

  const change = await unlessOutdated(run, deps.prepareHandoff(run, agent));
  if (!change) return;
  if (change instanceof Refusal) return refuse(change.message);
  finish({ content: `The conversation is now with the agent "${agent}".` });
  if (!hasOpenCalls(state)) run.append({ type: 'agent.changed', ...change });
}

/** After a pause or a crash. The model has been told of the handoff, so the run ends if that can no longer be made. */
export async function changeAgent(run: ActiveRun, agent: string, deps: LoopDependencies): Promise<void> {
  const change = await unlessOutdated(run, deps.prepareHandoff(run, agent));
  if (change instanceof Refusal) {
    const message = `The handoff to ${agent} can no longer be made. ${change.message}`;
    run.fail({ code: 'forbidden', message, retryable: false });
  } else if (change) run.append({ type: 'agent.changed', ...change });
}

/** A run that its conversation's new agent refuses was accepted all the same, so it goes on as it was admitted. */
export async function confirmAgent(run: ActiveRun, deps: LoopDependencies): Promise<void> {
  const change = await unlessOutdated(run, deps.prepareTurn(run));
  if (change instanceof Refusal) {
    run.append({ type: 'agent.confirmed' });
    run.notice('handoff_refused', `The conversation's new agent cannot take this request. ${change.message}`);
  } else if (change) run.append({ type: 'agent.confirmed', ...change });
}

/** Nothing, where the run has had news meanwhile: the new agent's guard has not seen that. */
async function unlessOutdated<Change>(run: ActiveRun, preparing: Promise<Change>) {
  const { inboxRead } = run.state;
  const change = await run.unlessInterrupted(
    preparing.catch((error) => (error instanceof Refusal ? error : Promise.reject(error))),
  );
  return run.interrupted || run.state.inboxRead !== inboxRead ? undefined : change;
}
