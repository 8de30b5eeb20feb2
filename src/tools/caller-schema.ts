import { Worker } from 'node:worker_threads';
import type { Logger } from 'pino';
import { Refusal } from '../protocol/refusal.ts';
import { messageOf } from '../support/errors.ts';
import { type JsonObject, valueAt } from '../support/json.ts';
import { quote } from '../support/text.ts';
import type { SchemaJob, SchemaKind, SchemaReport } from './caller-schema-worker.ts';
import { logLeftOut, logUnchecked } from './schema/log.ts';
import type { MendedParameters } from './schema/parameters.ts';
import type { Validation } from './tool.ts';

// A caller's schema can hold a pattern that backtracks for years, so it is mended, compiled and run on another thread.

const MAX_SCHEMA_CHARS = 200_000;
const MAX_KNOWN_CHARS = 4_000_000;

interface Thread {
  worker: Worker;
  /** Jobs are answered in the order in which they were sent. */
  waiting: ((report: SchemaReport) => void)[];
}

let thread: Thread | undefined;

/** Callers send the same schemas with every request. */
const known = new Map<string, MendedParameters>();
let knownChars = 0;

/** Mends a `response_schema`, and refuses one that cannot be checked in full. */
export function answerSchema(schema: JsonObject, logger: Logger): Promise<JsonObject> {
  const subject = 'response_schema';
  return read(schema, 'answer', subject, logger).then((mended) => mended.schema, refuse(subject, subject));
}

/** Mends a client tool's schema, and refuses one that cannot be checked in full. `undefined` if the tool can never be called. */
export function declaredParameters(name: string, schema: JsonObject, logger: Logger): Promise<JsonObject | undefined> {
  return read(schema, 'declared', name, logger).then(
    ifCallable,
    refuse(`tools: the parameters of ${quote(name)}`, 'tools'),
  );
}

/** The same for a tool that the caller only passes on, and cannot correct. Nothing is refused. */
export function passedOnParameters(name: string, schema: JsonObject, logger: Logger): Promise<JsonObject | undefined> {
  return read(schema, 'passedOn', name, logger).then(ifCallable, () => schema);
}

const ifCallable = ({ schema, uncallable }: MendedParameters) => (uncallable ? undefined : schema);

const refuse = (subject: string, field: string) => (error: unknown) => {
  throw new Refusal('invalid_request', `${subject} is not a usable JSON Schema: ${messageOf(error)}`, { field });
};

async function read(schema: JsonObject, kind: SchemaKind, subject: string, logger: Logger): Promise<MendedParameters> {
  if (isStringifiedZod(schema)) throw new Error('it is a zod schema. Send z.toJSONSchema(schema) in its place.');
  const text = JSON.stringify(schema);
  if (text.length > MAX_SCHEMA_CHARS) throw new Error(`it is longer than ${MAX_SCHEMA_CHARS} characters`);
  const key = `${kind} ${text}`;
  const seen = known.get(key);
  if (seen) return seen;
  const mended = await submit<MendedParameters>({ schema: text, kind });
  if (mended.uncallable) logLeftOut(logger, subject, mended.uncallable);
  else logUnchecked(logger, subject, mended.dropped);
  if (knownChars > MAX_KNOWN_CHARS) {
    known.clear();
    knownChars = 0;
  }
  knownChars += key.length + JSON.stringify(mended).length;
  known.set(key, mended);
  return mended;
}

/** As JSON Schema, zod's own fields would be unknown keywords, and any value would fit. */
const isStringifiedZod = (schema: JsonObject) =>
  Boolean(valueAt(schema, ['def', 'type']) ?? valueAt(schema, ['_def', 'typeName']));

const isUsable = (schema: JsonObject): Promise<boolean> =>
  checkAgainst(schema, null).then(
    () => true,
    () => false,
  );

/** Rejects if the check takes too long. */
export async function checkAgainst(schema: JsonObject, value: unknown): Promise<Validation> {
  const problems = await submit<string[]>({ schema: JSON.stringify(schema), value });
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

async function submit<Result extends MendedParameters | string[]>(job: SchemaJob): Promise<Result> {
  thread ??= startThread();
  const { worker, waiting } = thread;
  worker.postMessage(job);
  worker.ref();
  const report = await new Promise<SchemaReport>((resolve) => waiting.push(resolve));
  if ('error' in report) throw new Error(report.error);
  return report.answer as Result;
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
