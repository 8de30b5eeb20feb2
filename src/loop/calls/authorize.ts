import { isDeepStrictEqual } from 'node:util';
import { CHECK_FAILED } from '../../hooks/interventions.ts';
import { callOperator } from '../../hooks/runner.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import { isHeld } from '../../log/calls.ts';
import type { Wait } from '../../log/entries.ts';
import type { Call, RunState } from '../../log/state.ts';
import { clock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { integersAsStrings, stringifyExact } from '../../support/exact-json.ts';
import type { JsonObject } from '../../support/json.ts';
import { withIntegersOf } from '../../tools/long-integers.ts';
import { type CallResult, failure } from '../../tools/result.ts';
import type { Tool } from '../../tools/tool.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { type Arguments, argumentsOf, modelsArguments, revisedArguments } from './arguments.ts';

export type Verdict =
  | { type: 'run'; args: unknown; rewritten?: string }
  | { type: 'wait'; wait: Wait; arguments: string }
  | { type: 'refuse'; result: CallResult; rewritten?: string };

/**
 * Decides whether a call may run: the schema first, then the operator's code. Where that fails to say, it may not.
 * It is asked again after a wait or a crash, because the rules may have changed meanwhile.
 */
export async function authorizeCall(run: ActiveRun, call: Call, tool: Tool, deps: LoopDependencies): Promise<Verdict> {
  const { state } = run;
  let args: Arguments;
  try {
    args = await argumentsOf(run, call, tool);
  } catch (error) {
    return refuse(call, 'invalid_arguments', messageOf(error));
  }
  let rewritten = args.mended ? stringifyExact(args.requested) : undefined;
  try {
    const verdict = await deps.hooks.ask('beforeToolCall', state, forOperator(tool, args));
    if (verdict.deny !== undefined) return { ...refuse(call, 'denied', verdict.deny), rewritten };
    const asked = args;
    if (verdict.args && (await mayRewrite(run, call, tool, args))) {
      args = await revisedArguments(state, tool, withIntegersOf(args.requested, verdict.args));
      rewritten = stringifyExact(args.requested);
    }
    const need = await needOf(state, tool, args);
    // An approval is given by one role, for the arguments that were shown or that the approver wrote.
    const isApproved = call.approval && call.approval.role === need?.role && (isEdit(call) || areSame(asked, args));
    if (!need || isApproved) return { type: 'run', args: args.validated, rewritten };
    if (need.kind === 'approval' && state.spec.unattended)
      return refuse(call, 'denied', "It needs a person's approval, which cannot be given in this chat.");
    const wait = { ...need, expiresAt: clock.now() + deps.limits.waitTimeoutMs };
    return { type: 'wait', wait, arguments: rewritten ?? stringifyExact(args.requested) };
  } catch (error) {
    deps.logger.error({ err: error, run_id: state.id, tool: tool.name }, 'a call could not be authorized');
    return refuse(call, 'denied', CHECK_FAILED);
  }
}

const refuse = (call: Call, code: 'denied' | 'invalid_arguments', why: string) => ({
  type: 'refuse' as const,
  result: failure(
    code,
    `${call.started ? 'The tool was interrupted, and was not run again.' : 'The tool was not run.'} ${why}`,
    isHeld(call) && !call.started?.repeatable,
  ),
});

const isEdit = ({ approval }: Call) => approval?.isEdit === true;

const areSame = (a: Arguments, b: Arguments) => isDeepStrictEqual(a.requested, b.requested);

/** The hook gets to rewrite what a model or an approver wrote, but not its own work, nor a call that has begun. */
async function mayRewrite(run: ActiveRun, call: Call, tool: Tool, args: Arguments): Promise<boolean> {
  if (call.started) return false;
  if (call.revised === undefined || isEdit(call)) return true;
  return modelsArguments(run, call, tool).then(
    (original) => areSame(original, args),
    () => false,
  );
}

/** A long integer is shown as a string, since a bigint would break a hook that writes the arguments as JSON. */
function forOperator({ name }: Tool, { requested, validated }: Arguments) {
  const args = integersAsStrings(requested) === requested ? validated : integersAsStrings(validated);
  return { name, args: args as JsonObject };
}

type Need = { kind: 'approval' | 'client_tool'; role?: string };

/** What a call needs of someone outside, if anything. */
async function needOf(state: RunState, tool: Tool, args: Arguments): Promise<Need | undefined> {
  if (tool.runsOnClient) return { kind: 'client_tool' };
  const { approval } = tool.policy;
  const needed =
    typeof approval === 'function' ? await callOperator(approval, state, forOperator(tool, args)) : approval;
  return needed ? { kind: 'approval', role: typeof needed === 'object' ? needed.role : undefined } : undefined;
}
