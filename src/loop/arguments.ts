import type { Call, RunState } from '../runs/state.ts';
import { messageOf } from '../support/errors.ts';
import { isObject, type JsonObject, MAX_JSON_DEPTH, nestsTooDeep } from '../support/json.ts';

/** Why a call's arguments cannot be used, in words for the model. */
export class InvalidArguments extends Error {}

export function parseArguments(state: RunState, call: Call): JsonObject {
  const iteration = state.iterations.at(-1);
  const mayBeCut = iteration?.finish === 'length' && iteration.calls.at(-1) === call;
  if (nestsTooDeep(call.arguments))
    throw new InvalidArguments(`The arguments nest deeper than ${MAX_JSON_DEPTH} levels.`);
  let value: unknown;
  try {
    // Models call a tool that takes no arguments with nothing at all, or with `null`.
    value = /\S/.test(call.arguments) || mayBeCut ? (JSON.parse(call.arguments) ?? {}) : {};
  } catch (error) {
    throw new InvalidArguments(
      mayBeCut
        ? 'The arguments were cut short by the output limit. Send shorter ones.'
        : `The arguments are not valid JSON: ${messageOf(error)}.`,
    );
  }
  if (!isObject(value)) throw new InvalidArguments('The arguments must be a JSON object.');
  return value;
}
