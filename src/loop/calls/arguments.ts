import type { ActiveRun } from '../../live/active-run.ts';
import { type Call, type RunState, wholeHistory } from '../../log/state.ts';
import { parseExact } from '../../support/exact-json.ts';
import { isObject, type JsonObject } from '../../support/json.ts';
import { withinTime } from '../../support/timers.ts';
import { refuseRounded, withIntegersOf } from '../../tools/long-integers.ts';
import { boundArguments, withoutBound } from '../../tools/policy.ts';
import { DEFAULT_TOOL_TIMEOUT_MS, type Tool, type Validation } from '../../tools/tool.ts';
import { mendTypes } from './mend-types.ts';
import { parseArguments } from './parse-arguments.ts';
import { referredFiles, resolveReferences } from './references.ts';

// What is thrown here is worded for the model, which reads it as the call's result.

export interface Arguments {
  /** What callers are shown. References are resolved, and bound arguments are left out. */
  requested: JsonObject;
  /** What the tool is given: those with the bound ones added, checked against its own schema. */
  validated: unknown;
  /** They did not fit as they were written. */
  mended: boolean;
}

/** What the model asked for, or what the log has put in its place. */
export async function argumentsOf(run: ActiveRun, call: Call, tool: Tool): Promise<Arguments> {
  if (call.revised === undefined) return modelsArguments(run, call, tool);
  return revisedArguments(run.state, tool, parseExact(call.revised) as JsonObject);
}

export async function modelsArguments(run: ActiveRun, call: Call, tool: Tool): Promise<Arguments> {
  const { state } = run;
  const iteration = state.iterations.at(-1);
  const mayBeCut = iteration?.finish === 'length' && iteration.calls.at(-1) === call;
  const { args, json } = parseArguments(call.arguments, mayBeCut);
  const { references, context = {} } = state.spec;
  const own = withoutBound(args, tool);
  const requested = references
    ? resolveReferences(own, tool, {
        history: wholeHistory(state, run.earlier),
        context,
        files: await referredFiles(own, state.owner, run.files),
      })
    : own;
  const settled = await settle(state, tool, requested, () => mendTypes(requested, tool, json));
  return { ...settled, mended: settled.mended || json !== call.arguments };
}

/** From a hook or an approver. They must fit as they are, except that a long integer may be a string. */
export function revisedArguments(state: RunState, tool: Tool, args: JsonObject): Promise<Arguments> {
  return settle(state, tool, args, () => withIntegersOf(mendTypes(args, tool), args));
}

/** Throws unless an approver's edit can run. */
export async function validatedArguments(state: RunState, tool: Tool, args: JsonObject): Promise<unknown> {
  refuseRounded(args, 'the arguments');
  return (await revisedArguments(state, tool, args)).validated;
}

async function settle(state: RunState, tool: Tool, given: JsonObject, mend: () => JsonObject): Promise<Arguments> {
  let checked = await validate(state, tool, given);
  const requested = checked.valid ? given : mend();
  if (requested !== given) checked = await validate(state, tool, requested);
  if (!checked.valid) throw new Error(`The arguments do not fit the tool's schema: ${checked.problems.join('; ')}.`);
  return { requested: withoutBound(requested, tool), validated: checked.value, mended: requested !== given };
}

async function validate({ owner, claims, spec }: RunState, tool: Tool, args: JsonObject): Promise<Validation> {
  const bound = boundArguments(tool.policy, { owner, claims, context: spec.context ?? {} });
  refuseRounded(bound, 'the arguments that the server fills in');
  const checked = await withinTime(
    tool.validate({ ...withoutBound(args, tool), ...bound }),
    tool.policy.timeoutMs ?? DEFAULT_TOOL_TIMEOUT_MS,
  );
  if (!checked.valid) return checked;
  // A zod schema drops the keys that it does not list.
  const { value } = checked;
  const dropped = isObject(value) ? Object.entries(bound).filter(([name]) => !Object.hasOwn(value, name)) : [];
  return dropped.length > 0 ? { valid: true, value: Object.assign({}, value, Object.fromEntries(dropped)) } : checked;
}
