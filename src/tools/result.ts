import type { ResultCode, Source } from '../protocol/events.ts';
import type { FileInfo } from '../protocol/files.ts';
import type { Attachment } from '../protocol/messages.ts';
import { messageOf } from '../support/errors.ts';
import type { Redact } from '../support/redact.ts';
import { head } from '../support/text.ts';
import { EXCERPT_NOTE, type Excerpt } from './excerpt.ts';
import { type ToolFile, ToolOutput } from './tool.ts';

export interface CallResult {
  content: string;
  images?: string[];
  files?: FileInfo[];
  sources?: Source[];
  /** What a client sent with its result. Only the model is given these, since the client has them. */
  attachments?: Attachment[];
  /** Absent on success. */
  code?: ResultCode;
  mayHaveRun?: true;
  durationMs?: number;
  /** The tool's own limit on what the model reads. */
  maxChars?: number;
  excerpt?: Excerpt;
  /** How many times the same call has now had this result. The model is told. */
  repeats?: number;
}

/** As it comes from a tool, with files that are still to be stored. */
export type RawResult = CallResult & { newFiles?: ToolFile[] };

/** What is stored and shown to the caller. */
export const MAX_STORED_CHARS = 2_000_000;
/** What the model reads of one result, and of all the results of one iteration. */
export const MAX_RESULT_CHARS = 50_000;
export const MAX_ITERATION_CHARS = 200_000;

const MAX_SOURCE_CHARS = 2000;
const MAX_IMAGES = 4;
const MAX_IMAGE_CHARS = 5_000_000;
// Each type with the bytes that its files start with, in base64.
const IMAGE_URL = /^data:image\/(png;base64,iVBORw|jpeg;base64,\/9j\/|gif;base64,R0lGOD|webp;base64,UklGR)/;

const MAY_HAVE_RUN = 'It may have taken effect. Check before you call it again.';

export function failure(code: ResultCode, content: string, mayHaveRun = false): CallResult {
  const text = cut(content, MAX_STORED_CHARS);
  return mayHaveRun ? { code, content: `${text} ${MAY_HAVE_RUN}`, mayHaveRun } : { code, content: text };
}

/** What a tool returned, as text. Secrets are blanked first, since the cut could leave half of one. */
export function resultOf(value: unknown, redact: Redact = (text) => text): RawResult {
  if (value instanceof ToolOutput) return resultOfOutput(value, redact);
  if (isBinary(value))
    return failure('failed', `The tool ran, but returned ${value.byteLength} bytes of binary data instead of text.`);
  try {
    const text = typeof value === 'string' ? value : (JSON.stringify(value, readable) ?? '');
    return { content: cut(redact(text), MAX_STORED_CHARS) };
  } catch (error) {
    return failure('failed', `The tool ran, but its result cannot be written as JSON: ${messageOf(error)}`);
  }
}

function resultOfOutput({ content, images, files, sources, excerpt }: ToolOutput, redact: Redact): RawResult {
  const result: RawResult = withImages(resultOf(content, redact), images);
  const safe = (source: Source): Source =>
    Object.fromEntries(
      Object.entries(source).flatMap(([key, text]) =>
        text ? [[key, head(redact(String(text)), MAX_SOURCE_CHARS)]] : [],
      ),
    );
  if (excerpt) result.excerpt = excerpt;
  if (sources.length > 0) result.sources = sources.map(safe);
  if (files.length > 0)
    result.newFiles = files.map(({ name, type, data }) => ({
      name: redact(name),
      type,
      data: typeof data === 'string' ? redact(data) : data,
    }));
  return result;
}

/** An image that a provider refused would fail this request and every later one, so only safe ones are kept. */
function withImages(result: CallResult, offered: string[]): CallResult {
  const images = offered.filter((url) => url.length <= MAX_IMAGE_CHARS && IMAGE_URL.test(url)).slice(0, MAX_IMAGES);
  const dropped = offered.length - images.length;
  if (dropped > 0)
    result.content += `\n[Images left out: ${dropped}. At most ${MAX_IMAGES} PNG, JPEG, GIF or WebP images of 3.7 MB each are passed on.]`;
  return images.length > 0 ? { ...result, images } : result;
}

const isBinary = (value: unknown) => ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

/** Copies each object, because `JSON.stringify` would spell a Buffer out byte by byte before a replacer saw it. */
function readable(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return value.toString();
  if (value instanceof Error) return { error: value.message };
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (typeof value !== 'object' || value === null || !Object.values(value).some(isBinary)) return value;
  const label = (inner: unknown) => (isBinary(inner) ? `[${inner.byteLength} bytes of binary data]` : inner);
  return Array.isArray(value)
    ? value.map(label)
    : Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, label(inner)]));
}

export function cut(text: string, limit: number): string {
  if (text.length <= limit) return text;
  return `${head(text, limit)}\n[Cut: this is the first ${limit} of ${text.length} characters.]`;
}

const CUT_NOTE = /^\[Cut: this is the first \d+ of \d+ characters\.\]$/;
/** The end of a note that quotes something, and has cut that. */
const CUT_IN_NOTE = /\n\[Cut: this is the first \d+ of \d+ characters\.\]\]/g;

/**
 * Read from the text, which is all that a posted history or an older release's message has.
 * Other notes, each a line in brackets, may follow the one that tells of the cut.
 */
export function wasCut(text: string): boolean {
  const lines = text.replace(CUT_IN_NOTE, ']').split('\n');
  const notes = lines.slice(lines.findLastIndex((line) => !(line.startsWith('[') && line.endsWith(']'))) + 1);
  return notes.some((note) => CUT_NOTE.test(note) || EXCERPT_NOTE.test(note));
}
