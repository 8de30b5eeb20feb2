import { createContext, Script } from 'node:vm';
import { parentPort } from 'node:worker_threads';
import { isObject } from '../support/json.ts';
import { compileSchema, resetCompilers } from './json-schema.ts';

const TIME_LIMIT_MS = 1000;
const MAX_CACHED = 256;

/** Without a value, the schema is only compiled. */
export interface SchemaJob {
  schema: string;
  value?: unknown;
}

export type SchemaReport = { problems: string[] } | { error: string };

const compiled = new Map<string, ReturnType<typeof compileSchema>>();
// A script's timeout is the only thing that can stop a regular expression, short of ending the thread.
const limited = new Script('work()');
const context = createContext({ work: () => {} });

function forgetAll(): void {
  compiled.clear();
  resetCompilers();
  warmUp();
}

/** A compiler's first schema takes many times as long, which on a busy machine would use up a caller's time. */
function warmUp(): void {
  compileSchema({ type: 'object' });
}

function problemsOf(job: SchemaJob): string[] {
  const validate = compiled.get(job.schema) ?? compileSchema(JSON.parse(job.schema));
  compiled.set(job.schema, validate);
  const checked = 'value' in job ? validate(job.value) : undefined;
  return checked?.valid === false ? checked.problems : [];
}

function report(job: SchemaJob): SchemaReport {
  if (compiled.size >= MAX_CACHED) forgetAll();
  try {
    context.work = () => problemsOf(job);
    return { problems: limited.runInContext(context, { timeout: TIME_LIMIT_MS }) };
  } catch (error) {
    if (!isObject(error) || error.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT')
      return { error: String(isObject(error) ? error.message : error) };
    // A compiler that was stopped half-way cannot be trusted.
    forgetAll();
    return { error: `checking against the schema took longer than ${TIME_LIMIT_MS} ms` };
  }
}

warmUp();
parentPort?.on('message', (job: SchemaJob) => parentPort?.postMessage(report(job)));
