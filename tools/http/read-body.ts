import { isUtf8 } from 'node:buffer';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { SnifferOptions } from 'encoding-sniffer/sniffer';
import type { Dispatcher } from 'undici';
import { BOM_BYTES } from '../../src/support/decode.ts';
import { quote } from '../../src/support/text.ts';

export interface Body {
  /** Decompressed. */
  bytes: Buffer;
  /** There was more than the limit. */
  truncated: boolean;
  /** In lower case and without parameters. Empty where the server named none. */
  mediaType: string;
  charset: string | undefined;
}

/** What to send as `Accept-Encoding`. */
export const ACCEPTED_ENCODINGS = 'gzip, br';

const MAX_ENCODINGS = 2;
const SNIFFED_BYTES = 1024;
const HTML_HEAD_BYTES = 4096;
const XML_DECLARATION_BYTES = 80;
/** Given more to choose from, the detector takes short Western texts for others. */
const UNDECLARED_ENCODINGS = ['utf-8', 'windows-1252'];

// The flush settings let an empty body through, as in the answer to a HEAD.
const unzip = () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', unzip],
  ['x-gzip', unzip],
  ['deflate', unzip],
  ['br', () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })],
]);

/** Reads at most `limit` bytes, counted after decompression, and hangs up on the rest. */
export async function readBody(
  { headers, body }: Pick<Dispatcher.ResponseData, 'headers' | 'body'>,
  limit: number,
): Promise<Body> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of decompressed(body, String(headers['content-encoding'] ?? ''))) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > limit) break;
    }
  } finally {
    discard(body);
  }
  const contentType = String(headers['content-type'] ?? '').toLowerCase();
  return {
    bytes: Buffer.concat(chunks, Math.min(size, limit)),
    truncated: size > limit,
    mediaType: contentType.split(/[;,]/, 1)[0]?.trim() ?? '',
    charset: /;\s*charset=["']?([\w:.-]+)/.exec(contentType)?.[1],
  };
}

/** undici reports an unread body's end as an error, which would stop the process if nobody listened. */
export function discard(body: Readable): void {
  body.on('error', () => {}).destroy();
}

function decompressed(body: Readable, contentEncoding: string): Readable {
  const names = (contentEncoding.toLowerCase().match(/[^\s,]+/g) ?? []).filter((name) => name !== 'identity');
  return names.reduceRight((stream, name) => {
    const create = names.length <= MAX_ENCODINGS && DECOMPRESSORS.get(name);
    if (!create) throw new Error(`its content encoding ${quote(contentEncoding)} is not supported`);
    // An error reaches the reader through the last stream.
    return pipeline(stream, create(), () => {});
  }, body);
}

export const isTextType = (mediaType: string) =>
  /^text\/|[/+-](json|ndjson|xml|yaml|javascript|graphql|sql|urlencoded)$/.test(mediaType);

/** The body in its own character set, or `undefined` where it is binary. */
export async function textOf(body: Body): Promise<string | undefined> {
  const { bytes, truncated, mediaType } = body;
  if (mediaType === 'application/pdf') return undefined;
  const isText = isTextType(mediaType);
  const decoded = isText
    ? await decodeLabelled(body)
    : await decode(bytes, { maxBytes: BOM_BYTES, defaultEncoding: 'utf-8' });
  // The limit may have cut a character in two.
  const text = truncated ? decoded.replace(/\ufffd$/, '') : decoded;
  const looksBinary =
    text.slice(0, SNIFFED_BYTES).includes('\0') || (!isText && text.includes('\ufffd') && !isUtf8(bytes));
  return looksBinary ? undefined : text;
}

async function decodeLabelled(body: Body): Promise<string> {
  const { bytes, charset } = body;
  // Detection reads every byte, so it is spared where the header has the answer.
  const detector = charset ? undefined : (await import('jschardet')).chardet;
  const guess = detector?.detect(bytes, { includeEncodings: UNDECLARED_ENCODINGS, maxBytes: bytes.length || 1 });
  const defaultEncoding = guess ? (guess.encoding ?? 'windows-1252') : 'utf-8';
  const options = { transportLayerEncodingLabel: charset, defaultEncoding, maxBytes: declarationBytes(body) };
  // The web's standard knows a few labels, such as ISO-2022-KR, only to refuse them.
  return decode(bytes, options).catch(() => bytes.toString());
}

async function decode(bytes: Buffer, options: SnifferOptions): Promise<string> {
  return (await import('encoding-sniffer')).decodeBuffer(bytes, options);
}

/** How far into a body its own declaration may stand. A tag that JSON or plain text only quotes is none. */
function declarationBytes({ mediaType, bytes }: Body): number {
  if (mediaType === 'text/html') return HTML_HEAD_BYTES;
  return bytes.toString('latin1', 0, 5) === '<?xml' ? XML_DECLARATION_BYTES : BOM_BYTES;
}
