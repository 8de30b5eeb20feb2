import { messageOf } from '../support/errors.ts';
import { MAX_JSON_DEPTH, nestsTooDeep } from '../support/json.ts';

/** The JSON in an answer, which models that were only asked for it like to put in a code fence. */
export function parseOutput(text: string): unknown {
  const trimmed = text.trim();
  const json =
    trimmed.startsWith('```') && trimmed.endsWith('```') ? trimmed.slice(0, -3).replace(/^```(json)?/i, '') : trimmed;
  if (nestsTooDeep(json)) throw new Error(`it nests deeper than ${MAX_JSON_DEPTH} levels`);
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new Error(`it is not JSON alone (${messageOf(error)})`);
  }
}
