import type { ActiveRun } from '../runs/active-run.ts';
import { type Call, openCalls } from '../runs/state.ts';
import { messageOf } from '../support/errors.ts';
import { quote } from '../support/text.ts';
import { type CallResult, failure } from '../tools/result.ts';
import { requestedArguments, validatedArguments } from './arguments.ts';
import { execute } from './execute.ts';
import type { Services } from './services.ts';

/** Runs the open calls side by side, and logs each result the moment it is there. */
export async function runTools(run: ActiveRun, services: Services): Promise<void> {
  const queue = openCalls(run.state);
  const work = async () => {
    for (let call = queue.shift(); call && !run.interrupted; call = queue.shift()) {
      const result = await runCall(run, call, services);
      if (result) run.append({ type: 'call.finished', step: call.step, result });
    }
  };
  const lanes = await Promise.allSettled(
    Array.from({ length: Math.min(queue.length, services.limits.maxParallelTools) }, work),
  );
  for (const lane of lanes) if (lane.status === 'rejected') throw lane.reason;
}

export function skipCall(run: ActiveRun, call: Call, code: 'cancelled' | 'not_run', why: string): void {
  const result = mayHaveRun(call) ? outcomeUnknown() : failure(code, `The tool was not run: ${why}.`);
  run.append({ type: 'call.finished', step: call.step, result });
}

async function runCall(run: ActiveRun, call: Call, { tools }: Services): Promise<CallResult | undefined> {
  const { state } = run;
  if (mayHaveRun(call)) return outcomeUnknown();
  const tool = state.spec.tools.includes(call.name) ? tools.get(call.name) : undefined;
  if (!tool) return failure('unknown_tool', `There is no tool named ${quote(call.name)}. Use only the tools on offer.`);
  if (state.spec.toolChoice === 'none') return failure('not_run', 'Tools are switched off. Answer without them.');
  let args: unknown;
  try {
    args = await validatedArguments(state, tool, requestedArguments(state, call, tool));
  } catch (error) {
    return failure('invalid_arguments', `The tool was not run. ${messageOf(error)}`);
  }
  const turn = tool.policy.concurrency && tools.turnstile.join(tool.name, tool.policy.concurrency);
  try {
    if (turn) await run.unlessInterrupted(turn.admitted);
    return run.interrupted ? undefined : await execute(run, call, tool, args);
  } finally {
    if (turn) turn.leave();
  }
}

/** Only a crash leaves a call started and not finished. */
const mayHaveRun = (call: Call) => call.started?.repeatable === false;

const outcomeUnknown = () => failure('outcome_unknown', 'The server was interrupted while this tool ran.', true);
