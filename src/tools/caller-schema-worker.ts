import { parentPort } from 'node:worker_threads';
import { messageOf } from '../support/errors.ts';
import { compileSchema, resetCompiler } from './schema/compile.ts';
import { mendSchema } from './schema/mend.ts';
import { type MendedParameters, mendParameters } from './schema/parameters.ts';
import { TooSlow, withTimeLimit } from './schema/time-limit.ts';

const TIME_LIMIT_MS = 1000;
const MAX_CACHED = 256;
const MAX_FAULTS = 5;
/** Mending copies what references point into, and a schema can be built to multiply by that. */
const MAX_MENDED_CHARS = 1_000_000;

interface CheckJob {
  schema: string;
  value: unknown;
}

interface MendJob {
  schema: string;
  kind: SchemaKind;
}

/** A tool that a caller has `declared` is its own work. One that is `passedOn` is not, so nothing in it is refused. */
export type SchemaKind = 'answer' | 'declared' | 'passedOn';

export type SchemaJob = CheckJob | MendJob;

/** The answer to a check is its problems. */
export type SchemaReport = { answer: MendedParameters | string[] } | { error: string };

const compiled = new Map<string, ReturnType<typeof compileSchema>>();

function forgetAll(): void {
  compiled.clear();
  resetCompiler();
  warmUp();
}

/** A compiler's first schema takes many times as long, which on a busy machine would use up a caller's time. */
function warmUp(): void {
  compileSchema({ type: 'object' });
}

function checkFor(schema: string) {
  // A run that an earlier release stored has its schemas as they were sent.
  const check = compiled.get(schema) ?? compileSchema(mendSchema(JSON.parse(schema)).schema);
  compiled.set(schema, check);
  return check;
}

function problemsOf({ schema, value }: CheckJob): string[] {
  const checked = checkFor(schema)(value);
  return checked.valid ? [] : checked.problems;
}

function mend({ schema, kind }: MendJob): MendedParameters {
  const isLenient = kind === 'passedOn';
  const mended = (kind === 'answer' ? mendSchema : mendParameters)(JSON.parse(schema), { isLenient });
  // The caller counts on all of its schema being checked.
  const unchecked = mended.dropped.filter((note) => !mended.ignored?.includes(note));
  if (!isLenient && unchecked.length > 0) throw new Error(unchecked.slice(0, MAX_FAULTS).join('; '));
  const text = JSON.stringify(mended.schema);
  if (text.length > MAX_MENDED_CHARS) throw new Error(`its references grow it past ${MAX_MENDED_CHARS} characters`);
  if (!isLenient) checkFor(text);
  return mended;
}

function report(job: SchemaJob): SchemaReport {
  if (compiled.size >= MAX_CACHED) forgetAll();
  try {
    return { answer: withTimeLimit(TIME_LIMIT_MS, () => ('value' in job ? problemsOf(job) : mend(job))) };
  } catch (error) {
    // A compiler that was stopped half-way cannot be trusted.
    if (error instanceof TooSlow) forgetAll();
    return { error: messageOf(error) };
  }
}

warmUp();
parentPort?.on('message', (job: SchemaJob) => parentPort?.postMessage(report(job)));
