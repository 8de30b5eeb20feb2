import type { ActiveRun } from '../../live/active-run.ts';
import type { Call, RunState } from '../../log/state.ts';
import { wholeHistory } from '../../log/state.ts';
import { messageOf } from '../../support/errors.ts';
import { isObject, type JsonObject, MAX_JSON_DEPTH, nestsTooDeep } from '../../support/json.ts';
import { withinTime } from '../../support/timers.ts';
import { boundArguments, withoutBound } from '../../tools/policy.ts';
import { DEFAULT_TOOL_TIMEOUT_MS, type Tool } from '../../tools/tool.ts';
import { resolveReferences } from './references.ts';

// What is thrown here is worded for the model, which reads it as the call's result.

/** What the model asked for, with its references resolved. */
export function requestedArguments(run: ActiveRun, call: Call, tool: Tool): JsonObject {
  if (call.revised !== undefined) return JSON.parse(call.revised);
  const { state } = run;
  const { references, context = {} } = state.spec;
  const args = withoutBound(parseArguments(state, call), tool);
  return references ? resolveReferences(args, tool, { history: wholeHistory(run.state, run.earlier), context }) : args;
}

/** What the tool is given: the arguments with the bound ones added, checked against its own schema. */
export async function validatedArguments(
  { owner, claims, spec }: RunState,
  tool: Tool,
  args: JsonObject,
): Promise<unknown> {
  const bound = boundArguments(tool.policy, { owner, claims, context: spec.context ?? {} });
  const checked = await withinTime(
    tool.validate({ ...withoutBound(args, tool), ...bound }),
    tool.policy.timeoutMs ?? DEFAULT_TOOL_TIMEOUT_MS,
  );
  if (!checked.valid) throw new Error(`The arguments do not fit the tool's schema: ${checked.problems.join('; ')}.`);
  // A zod schema drops the keys that it does not list.
  const { value } = checked;
  const dropped = isObject(value) ? Object.entries(bound).filter(([name]) => !Object.hasOwn(value, name)) : [];
  return dropped.length > 0 ? Object.assign({}, value, Object.fromEntries(dropped)) : value;
}

function parseArguments(state: RunState, call: Call): JsonObject {
  const iteration = state.iterations.at(-1);
  const mayBeCut = iteration?.finish === 'length' && iteration.calls.at(-1) === call;
  if (nestsTooDeep(call.arguments)) throw new Error(`The arguments nest deeper than ${MAX_JSON_DEPTH} levels.`);
  let value: unknown;
  try {
    // Models call a tool that takes no arguments with nothing at all, or with `null`.
    value = /\S/.test(call.arguments) || mayBeCut ? (JSON.parse(call.arguments) ?? {}) : {};
  } catch (error) {
    throw new Error(
      mayBeCut
        ? 'The arguments were cut short by the output limit. Send shorter ones.'
        : `The arguments are not valid JSON: ${messageOf(error)}.`,
    );
  }
  if (!isObject(value)) throw new Error('The arguments must be a JSON object.');
  return value;
}
