import { createContext, Script } from 'node:vm';
import { isObject } from '../../support/json.ts';

export class TooSlow extends Error {}

// A script's timeout is the only thing that can stop a regular expression, short of ending the thread.
const script = new Script('work()');
let context: { work?: () => unknown } | undefined;

/** Stops synchronous work that takes too long, and throws `TooSlow`. */
export function withTimeLimit<Result>(ms: number, work: () => Result): Result {
  context ??= createContext({});
  context.work = work;
  try {
    return script.runInContext(context, { timeout: ms });
  } catch (error) {
    if (!isObject(error) || error.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new TooSlow(`checking against the schema took longer than ${ms} ms`);
  } finally {
    context.work = undefined;
  }
}
