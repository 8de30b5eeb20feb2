import { callOperator } from '../../hooks/runner.ts';
import { CHECK_FAILED } from '../../hooks/table.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import type { Wait } from '../../log/entries.ts';
import { type Call, type RunState, wasEdited } from '../../log/state.ts';
import { clock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import type { JsonObject } from '../../support/json.ts';
import { withoutBound } from '../../tools/policy.ts';
import { type CallResult, failure } from '../../tools/result.ts';
import type { Tool } from '../../tools/tool.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { requestedArguments, validatedArguments } from './arguments.ts';

export type Verdict =
  | { type: 'run'; args: unknown; rewritten?: string }
  | { type: 'wait'; wait: Wait; arguments: string }
  | { type: 'refuse'; result: CallResult };

const refuse = (code: 'denied' | 'invalid_arguments', why: string): Verdict => ({
  type: 'refuse',
  result: failure(code, `The tool was not run. ${why}`),
});

/** Decides whether a call may run: the schema first, then the operator's code. Where that fails to say, it may not. */
export async function authorizeCall(run: ActiveRun, call: Call, tool: Tool, deps: LoopDependencies): Promise<Verdict> {
  const { state } = run;
  let requested: JsonObject;
  let args: unknown;
  try {
    requested = requestedArguments(run, call, tool);
    args = await validatedArguments(state, tool, requested);
  } catch (error) {
    return refuse('invalid_arguments', messageOf(error));
  }
  // The hook has seen these very arguments, before a crash or a wait.
  if (call.started || (call.reply && !wasEdited(call))) return { type: 'run', args };
  try {
    const verdict = await deps.hooks.ask('beforeToolCall', state, { name: tool.name, args: args as JsonObject });
    if (verdict.deny !== undefined) return refuse('denied', verdict.deny);
    const rewritten = verdict.args && withoutBound(verdict.args, tool);
    if (rewritten) args = await validatedArguments(state, tool, rewritten);
    const need = call.reply ? undefined : await needOf(state, tool, args);
    if (!need) return { type: 'run', args, rewritten: rewritten && JSON.stringify(rewritten) };
    if (need.kind === 'approval' && state.spec.unattended)
      return refuse('denied', "It needs a person's approval, which cannot be given in this chat.");
    // The caller is shown the arguments as they will run, and an approval is for exactly those.
    const wait = { ...need, expiresAt: clock.now() + deps.limits.waitTimeoutMs };
    return { type: 'wait', wait, arguments: JSON.stringify(rewritten ?? requested) };
  } catch (error) {
    deps.logger.error({ err: error, run_id: state.id, tool: tool.name }, 'a call could not be authorized');
    return refuse('denied', CHECK_FAILED);
  }
}

/** What a call needs of someone outside, if anything. */
async function needOf(state: RunState, tool: Tool, args: unknown): Promise<Omit<Wait, 'expiresAt'> | undefined> {
  if (tool.runsOnClient) return { kind: 'client_tool' };
  const { approval } = tool.policy;
  const needed =
    typeof approval === 'function'
      ? await callOperator(approval, state, { name: tool.name, args: args as JsonObject })
      : approval;
  return needed ? { kind: 'approval', role: typeof needed === 'object' ? needed.role : undefined } : undefined;
}
