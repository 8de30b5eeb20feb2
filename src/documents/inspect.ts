import { Processes, ProcessFailure } from '../support/processes.ts';
import { type Findings, type Inspection, MAX_TEXT_CHARS } from './inspection.ts';
import { IMAGE_TYPES, OFFICE_TYPES, textType } from './media-types.ts';
import type { Job } from './worker.ts';

export type { Inspection };

export interface Source {
  size: number;
  name?: string;
  declaredType?: string;
  /** May be called several times. */
  read(): AsyncIterable<Uint8Array>;
}

const SIGNATURE_BYTES = 4100;
/** No encoding takes more than three bytes for a UTF-16 character, but for rare ones in GB 18030. */
const MAX_TEXT_BYTES = 3 * (MAX_TEXT_CHARS + 2);
const LIMITS = { timeoutMs: 20_000, heapMb: 256, wasmMb: 512 };

const script = new URL('./worker.js', import.meta.url);
const converters = new Processes<Job, Findings>(script, { ...LIMITS, atOnce: 2 });
/** Decoding is always quick, so it does not wait in line behind documents. */
const decoders = new Processes<Job, Findings>(script, { ...LIMITS, atOnce: 1 });

/** Says what a file is, and gets its text. Rejects only when the signal fires or the source cannot be read. */
export async function inspect(source: Source, signal: AbortSignal = new AbortController().signal): Promise<Inspection> {
  signal.throwIfAborted();
  const type = await typeBySignature(source);
  const read = (processes: Processes<Job, Findings>, job: Job, input: AsyncIterable<Uint8Array>) =>
    processes.run(job, input, signal).catch(asProblem);

  if (type === 'application/pdf') {
    return { type, kind: 'pdf', ...(await read(converters, { format: 'pdf' }, source.read())) };
  }
  if (type === 'application/zip' || type === 'application/x-cfb' || OFFICE_TYPES.has(type)) {
    const kind = OFFICE_TYPES.has(type) ? 'document' : 'other';
    return { type, kind, ...(await read(converters, { format: 'office' }, source.read())) };
  }
  if (IMAGE_TYPES.has(type)) return { type, kind: 'image' };

  const job: Job = { format: 'text', isPartial: source.size > MAX_TEXT_BYTES };
  const findings = await read(decoders, job, firstBytes(source, MAX_TEXT_BYTES));
  if (findings.text !== undefined) return { type: textType(source, type), kind: 'text', ...findings };
  return { type, kind: 'other', ...findings };
}

async function typeBySignature(source: Source): Promise<string> {
  const pieces: Uint8Array[] = [];
  for await (const piece of firstBytes(source, SIGNATURE_BYTES)) pieces.push(piece);
  const { fileTypeFromBuffer } = await import('file-type');
  const bytes = Buffer.concat(pieces);
  const found = await fileTypeFromBuffer(bytes).catch(() => undefined);
  // The library looks at only three letters, with which "GIFTS,PRICE" begins too.
  if (found?.mime === 'image/gif' && !/^GIF8[79]a/.test(bytes.toString('latin1'))) return 'application/octet-stream';
  // An animated PNG is a PNG to whatever does not animate it.
  return found?.mime === 'image/apng' ? 'image/png' : (found?.mime ?? 'application/octet-stream');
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
  if (error instanceof ProcessFailure) return { problem: `reading it ${error.message}` };
  throw error;
}
