import { Processes, ProcessFailure } from '../support/processes.ts';
import { Semaphores } from '../support/semaphore.ts';
import { untilAborted } from '../support/timers.ts';
import type { Findings, Inspection } from './inspection.ts';
import { LIMITS, MAX_TEXT_CHARS } from './limits.ts';
import {
  COMPOUND_FILE,
  DOCX,
  hasPdfHeader,
  IMAGE_TYPES,
  isZip,
  PDF,
  textType,
  typeBySignature,
  UNKNOWN,
  XLSX,
} from './media-types.ts';
import type { Job } from './worker.ts';

export type { Inspection };

export interface Source {
  size: number;
  name?: string;
  declaredType?: string;
  owner?: string;
  /** May be called several times. */
  read(): AsyncIterable<Uint8Array>;
}

const SIGNATURE_BYTES = 4100;
/** UTF-8 takes up to three bytes for a character. Two more keep the one that is split here out of the text. */
const MAX_TEXT_BYTES = 3 * (MAX_TEXT_CHARS + 2);

const script = new URL('./worker.js', import.meta.url);
const converters = new Processes<Job, Findings>(script, { ...LIMITS, atOnce: 2 });
/** An owner's documents are read one by one, so that slow ones leave a process to everyone else. */
const owners = new Semaphores(1);
/** Decoding is always quick, so it does not wait in line behind documents. */
const decoders = new Processes<Job, Findings>(script, { ...LIMITS, atOnce: 1 });

/** Says what a file is, and gets its text. Rejects only when the signal fires or the source cannot be read. */
export async function inspect(source: Source, signal?: AbortSignal): Promise<Inspection> {
  // A signal of its own, since Node warns when many files listen to the same one.
  const aborted = AbortSignal.any(signal ? [signal] : []);
  const read = (processes: Processes<Job, Findings>, job: Job, input = source.read()) =>
    processes.run(job, input, aborted).catch(asProblem);
  const convert = (job: Job) =>
    untilAborted(
      owners.use(source.owner, () => read(converters, job)),
      aborted,
    );

  const start = await untilAborted(signatureOf(source), aborted);
  const type = await typeBySignature(start);
  if (IMAGE_TYPES.has(type)) return { type, kind: 'image' };
  const asPdf = async (): Promise<Inspection> => ({ type: PDF, kind: 'pdf', ...(await convert({ format: 'pdf' })) });
  if (type === PDF) return asPdf();
  if (isZip(start) || type === COMPOUND_FILE) {
    const kind = type === DOCX || type === XLSX ? 'document' : 'other';
    return { type, kind, ...(await convert({ format: 'office' })) };
  }
  const job: Job = { format: 'text', isPartial: source.size > MAX_TEXT_BYTES };
  const findings = await read(decoders, job, firstBytes(source, MAX_TEXT_BYTES));
  if (findings.text !== undefined) return { type: textType(source, type), kind: 'text', ...findings };
  return type === UNKNOWN && hasPdfHeader(start) ? asPdf() : { type, kind: 'other', ...findings };
}

async function signatureOf(source: Source): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  for await (const piece of firstBytes(source, SIGNATURE_BYTES)) pieces.push(piece);
  return Buffer.concat(pieces);
}

async function* firstBytes(source: Source, count: number): AsyncIterable<Uint8Array> {
  let left = count;
  for await (const piece of source.read()) {
    yield piece.subarray(0, left);
    left -= piece.length;
    if (left <= 0) return;
  }
}

function asProblem(error: unknown): Findings {
  if (error instanceof ProcessFailure) return { problem: `reading it ${error.message}`, isUnread: true };
  throw error;
}
