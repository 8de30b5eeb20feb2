import type { Logger } from 'pino';
import { once } from '../../support/caches.ts';
import { messageOf } from '../../support/errors.ts';
import type { JsonObject } from '../../support/json.ts';
import { checkAgainst } from '../caller-schema.ts';
import type { Tool, Validation } from '../tool.ts';
import { compileSchema } from './compile.ts';
import { logUnchecked } from './log.ts';
import { mendSchema } from './mend.ts';
import { entriesOf } from './shape.ts';
import { TooSlow, withTimeLimit } from './time-limit.ts';

const MAX_BLOCKING_MS = 50;
/** Without these, a check takes time in step with the value's size. */
const MAY_BE_SLOW = /"(pattern|patternProperties|format|uniqueItems|\$ref)":/;
/** In JavaScript these classes are ASCII only. Python, .NET and Rust count the letters and digits of every script. */
const ASCII_HERE = /\\[wdb]/;

type Check = Tool['validate'];

/**
 * Compiles a mended schema into a check that cannot hold up the server. One that proves slow moves to another thread,
 * and rejects if it is too slow there.
 */
export function guardedCheck(schema: JsonObject): Check {
  const check = compileSchema(schema);
  if (!MAY_BE_SLOW.test(JSON.stringify(schema))) return check;
  let isSlow = false;
  return (args) => {
    try {
      if (!isSlow) return withTimeLimit(MAX_BLOCKING_MS, () => check(args));
    } catch (error) {
      if (!(error instanceof TooSlow)) throw error;
      isSlow = true;
    }
    return checkAgainst(schema, args);
  };
}

/** For a tool whose own server has the last word: what cannot be checked here is left to it. Compiles at first use. */
export function lenientCheck(tool: string, schema: JsonObject, logger: Logger): Check {
  const without = (skipsPattern: (pattern: string) => boolean) =>
    once(() => guardedCheck(mendSchema(schema, { isLenient: true, skipsPattern }).schema));
  const forAnyScript = without((pattern) => ASCII_HERE.test(pattern));
  const stages = [once(() => guardedCheck(schema)), without(() => true)];
  const namesOnly = once(() => {
    const properties = Object.fromEntries(entriesOf(schema.properties).map(([name]) => [name, true]));
    const isClosed = schema.additionalProperties === false && !schema.patternProperties;
    return compileSchema({ properties, required: schema.required ?? [], additionalProperties: !isClosed });
  });

  return async function check(args): Promise<Validation> {
    const [stage] = stages;
    if (!stage) return namesOnly()(args);
    try {
      const checked = await stage()(args);
      const mayDiffer = !checked.valid && stages.length > 1 && /(?!\p{ASCII})[\p{L}\p{N}]/u.test(JSON.stringify(args));
      return mayDiffer ? await forAnyScript()(args) : checked;
    } catch (error) {
      if (stages[0] === stage) {
        stages.shift();
        logUnchecked(logger, tool, [`${stages.length > 0 ? 'its patterns' : 'all but names'}: ${messageOf(error)}`]);
      }
      return check(args);
    }
  };
}
