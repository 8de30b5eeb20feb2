import type { ActiveRun } from '../runs/active-run.ts';
import type { Wait } from '../runs/entries.ts';
import type { Call, RunState } from '../runs/state.ts';
import { withinTime } from '../support/deadline.ts';
import { messageOf } from '../support/errors.ts';
import { isObject, type JsonObject } from '../support/json.ts';
import { withBindings } from '../tools/policy.ts';
import { type CallResult, failure } from '../tools/result.ts';
import { type Approval, type CallInfo, DEFAULT_TOOL_TIMEOUT_MS, type Tool } from '../tools/tool.ts';
import { requestedArguments, validatedArguments } from './arguments.ts';
import type { Services } from './services.ts';

export type Verdict =
  | { type: 'run'; args: unknown }
  | { type: 'wait'; wait: Wait; arguments: string }
  | { type: 'refuse'; result: CallResult };

/** Decides whether a call may run. Where the operator's code fails to say, it may not. */
export async function screen(run: ActiveRun, call: Call, tool: Tool, { limits, logger }: Services): Promise<Verdict> {
  const { state } = run;
  const { timeoutMs = DEFAULT_TOOL_TIMEOUT_MS } = tool.policy;
  let requested: JsonObject;
  let args: unknown;
  try {
    requested = requestedArguments(run, call, tool);
    args = await withinTime(validatedArguments(state, tool, requested), timeoutMs);
  } catch (error) {
    return { type: 'refuse', result: failure('invalid_arguments', `The tool was not run. ${messageOf(error)}`) };
  }
  if (call.reply || call.started) return { type: 'run', args };

  // The caller is shown the arguments with references resolved, and an approval is for exactly those.
  const waitFor = (kind: Wait['kind'], role?: string): Verdict => ({
    type: 'wait',
    wait: { kind, role, expiresAt: Date.now() + limits.waitTimeoutMs },
    arguments: JSON.stringify(requested),
  });
  if (tool.runsOnClient) return waitFor('client_tool');
  try {
    const { approval } = tool.policy;
    const needed: Approval | undefined =
      typeof approval === 'function' ? await withinTime(approval(infoOf(state, tool, requested)), timeoutMs) : approval;
    return needed ? waitFor('approval', isObject(needed) ? needed.role : undefined) : { type: 'run', args };
  } catch (error) {
    logger.error({ err: error, run_id: state.id, tool: tool.name }, 'a call could not be screened');
    return {
      type: 'refuse',
      result: failure('denied', 'The tool was not run: the check of whether it may run failed.'),
    };
  }
}

function infoOf({ owner, claims, spec }: RunState, tool: Tool, requested: JsonObject): CallInfo {
  const who = { owner, claims, context: spec.context ?? {} };
  return { name: tool.name, args: withBindings(requested, tool.policy, who), ...who };
}
