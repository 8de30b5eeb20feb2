import type { ActiveRun } from '../../live/active-run.ts';
import type { Call } from '../../log/state.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { Task } from '../../tools/agent-tools.ts';
import { type CallResult, failure } from '../../tools/result.ts';
import type { Tool } from '../../tools/tool.ts';
import type { LoopDependencies } from '../dependencies.ts';

/** With the root. */
const MAX_DEPTH = 4;

/** Starts a call's child. Returns a result where there can be none. */
export async function delegate(
  run: ActiveRun,
  call: Call,
  { policy }: Tool,
  task: Pick<Task, 'agent' | 'text'>,
  { makeChild }: LoopDependencies,
): Promise<CallResult | undefined> {
  if ((run.state.parent?.depth ?? 1) >= MAX_DEPTH)
    return failure(
      'not_run',
      `The agent was not started: a tree of runs may be ${MAX_DEPTH} deep. Do the task yourself.`,
    );
  try {
    const making = makeChild(run.state, { ...task, hidden: call.hidden, timeoutMs: policy.timeoutMs });
    const child = await run.unlessInterrupted(making);
    if (child && !run.interrupted) run.append({ type: 'call.delegated', step: call.step, runId: child.id }, child);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.code === 'shutting_down') return void run.handOver();
    return failure(error.code === 'input_denied' ? 'denied' : 'failed', `The agent was not started. ${error.message}`);
  }
}

/** Stops a child once it and the others below an ancestor have spent that ancestor's budget. */
export async function keepToBudgets(run: ActiveRun, { trees }: LoopDependencies): Promise<void> {
  const { parent } = run.state;
  if (!parent?.budgets.length) return;
  const tokensBelow = await run.read(() => trees.tokensBelow(parent.rootId));
  if (parent.budgets.some(({ runId, tokens }) => tokensBelow(runId) >= tokens)) run.stop({ reason: 'budget' });
}
