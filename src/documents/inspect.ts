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
/** An owner's files are read one by one, so that however many and slow they are, everyone else gets a turn. */
const lane = (atOnce: number) => ({
  processes: new Processes<Job, Findings>(script, { ...LIMITS, atOnce }),
  owners: new Semaphores(1),
});
const converters = lane(2);
/** Decoding is quick, so it does not wait in line behind documents. */
const decoders = lane(1);

/** Says what a file is, and gets its text. Rejects only when the signal fires or the source cannot be read. */
export async function inspect(source: Source, signal?: AbortSignal): Promise<Inspection> {
  // A signal of its own, since Node warns when many files listen to the same one.
  const aborted = AbortSignal.any(signal ? [signal] : []);
  const read = ({ processes, owners }: typeof converters, job: Job, input = source.read()) =>
    untilAborted(
      owners.use(source.owner, () => processes.run(job, input, aborted).catch(asProblem)),
      aborted,
    );
  const convert = (job: Job) => read(converters, job);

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
