import { pipeline, type Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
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
export function textOf({ bytes, truncated, mediaType, charset }: Body): string | undefined {
  const start = bytes.toString('latin1', 0, SNIFFED_BYTES);
  // As a stream, so that a character which the limit cut in two is no error.
  const decode = (label: string, fatal = false) => {
    try {
      const decoder = new TextDecoder(label, { fatal });
      return decoder.decode(bytes, { stream: true }) + (truncated ? '' : decoder.decode());
    } catch {
      return undefined;
    }
  };
  const marked = BYTE_ORDER_MARKS.find(([mark]) => start.startsWith(mark))?.[1];
  const declared = marked ?? charset ?? /^<\?xml[^>]+encoding=["']([\w.-]+)/.exec(start)?.[1];
  if (start.includes('\0') && !/^utf-16/i.test(declared ?? '')) return undefined;
  if (!isTextType(mediaType)) return mediaType === 'application/pdf' ? undefined : decode('utf-8', true);
  return (declared && decode(declared)) || (decode('utf-8', true) ?? decode('windows-1252'));
}

const BYTE_ORDER_MARKS = [
  ['\xef\xbb\xbf', 'utf-8'],
  ['\xff\xfe', 'utf-16le'],
  ['\xfe\xff', 'utf-16be'],
] as const;
