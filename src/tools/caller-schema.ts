import { Worker } from 'node:worker_threads';
import { Refusal } from '../protocol/refusal.ts';
import { messageOf } from '../support/errors.ts';
import { type JsonObject, valueAt } from '../support/json.ts';
import type { SchemaJob, SchemaReport } from './caller-schema-worker.ts';
import type { Validation } from './tool.ts';

// A caller's schema can hold a pattern that backtracks for years, so it is compiled and run on another thread.

const MAX_SCHEMA_CHARS = 200_000;

interface Thread {
  worker: Worker;
  /** Jobs are answered in the order in which they were sent. */
  waiting: ((report: SchemaReport) => void)[];
}

let thread: Thread | undefined;

/** Refuses a schema that cannot be used. `field` is where the request has it. */
export async function checkSchema(schema: JsonObject, field: string, subject = field): Promise<void> {
  try {
    if (isStringifiedZod(schema)) throw new Error('it is a zod schema. Send z.toJSONSchema(schema) in its place.');
    await submit({ schema: JSON.stringify(schema) });
  } catch (error) {
    throw new Refusal('invalid_request', `${subject} is not a usable JSON Schema: ${messageOf(error)}`, { field });
  }
}

/** As JSON Schema, zod's own fields would be unknown keywords, and any value would fit. */
const isStringifiedZod = (schema: JsonObject) =>
  Boolean(valueAt(schema, ['def', 'type']) ?? valueAt(schema, ['_def', 'typeName']));

export const isUsable = (schema: JsonObject): Promise<boolean> =>
  submit({ schema: JSON.stringify(schema) }).then(
    () => true,
    () => false,
  );

/** Rejects if the check takes too long. */
export async function checkAgainst(schema: JsonObject, value: unknown): Promise<Validation> {
  const problems = await submit({ schema: JSON.stringify(schema), value });
  return problems.length > 0 ? { valid: false, problems } : { valid: true, value };
}

/** A schema that cannot be compiled is left for its author to check. */
export async function checkIfPossible(schema: JsonObject, value: unknown): Promise<Validation> {
  try {
    return await checkAgainst(schema, value);
  } catch (error) {
    if (await isUsable(schema)) throw error;
    return { valid: true, value };
  }
}

async function submit(job: SchemaJob): Promise<string[]> {
  if (job.schema.length > MAX_SCHEMA_CHARS) throw new Error(`it is longer than ${MAX_SCHEMA_CHARS} characters`);
  thread ??= startThread();
  const { worker, waiting } = thread;
  worker.postMessage(job);
  worker.ref();
  const report = await new Promise<SchemaReport>((resolve) => waiting.push(resolve));
  if ('error' in report) throw new Error(report.error);
  return report.problems;
}

function startThread(): Thread {
  const worker = new Worker(new URL('./caller-schema-worker.js', import.meta.url), {
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: 512 },
  });
  const waiting: Thread['waiting'] = [];
  worker.on('message', (report: SchemaReport) => {
    waiting.shift()?.(report);
    if (waiting.length === 0) worker.unref();
  });
  worker.on('error', (error) => {
    thread = undefined;
    for (const resolve of waiting) resolve({ error: messageOf(error) });
  });
  return { worker, waiting };
}
