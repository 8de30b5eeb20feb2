import { messageOf } from '../../support/errors.ts';
import { parseExact } from '../../support/exact-json.ts';
import { isObject, type JsonObject, MAX_JSON_DEPTH, nestsTooDeep } from '../../support/json.ts';
import { objectWithin } from '../../support/json-wrapping.ts';

export interface ParsedArguments {
  args: JsonObject;
  /** The JSON that they were read from: the model's own text, unless that was wrongly encoded. */
  json: string;
}

/** Throws in words for the model. `mayBeCut`: the output limit ended the answer in this call. */
export function parseArguments(json: string, mayBeCut: boolean): ParsedArguments {
  if (nestsTooDeep(json)) throw new Error(`The arguments nest deeper than ${MAX_JSON_DEPTH} levels.`);
  let problem = 'The arguments must be a JSON object.';
  try {
    // Models call a tool that takes no arguments with nothing at all, or with `null`.
    const args = /\S/.test(json) || mayBeCut ? (parseExact(json) ?? {}) : {};
    if (isObject(args)) return { args, json };
  } catch (error) {
    if (mayBeCut) throw new Error('The arguments were cut short by the output limit. Send shorter ones.');
    problem = `The arguments are not valid JSON: ${messageOf(error)}.`;
  }
  const decoded = objectWithin(json);
  if (!decoded) throw new Error(problem);
  return decoded;
}
