import { PIECE_BYTES } from '../store/file-store.ts';
import { nextTurn } from '../support/event-loop.ts';

const PIECE_CHARS = (PIECE_BYTES / 3) * 4;

export interface DataUrl {
  /** All up to the bytes, as it would be for base64. */
  header: string;
  declaredType: string;
  pieces(): AsyncIterable<Buffer>;
}

export function parseDataUrl(url: string): DataUrl {
  const comma = url.indexOf(',');
  const [given, payload] = [url.slice(0, comma), url.slice(comma + 1)];
  const isBase64 = /;base64$/i.test(given);
  const base64 = isBase64 ? payload : percentDecoded(payload).toString('base64');
  return {
    header: isBase64 ? `${given},` : `${given};base64,`,
    declaredType: given.slice('data:'.length).split(';')[0] ?? '',
    async *pieces() {
      for (let at = 0; at < base64.length; at += PIECE_CHARS) {
        if (at > 0) await nextTurn();
        yield Buffer.from(base64.slice(at, at + PIECE_CHARS), 'base64');
      }
    },
  };
}

/** To bytes, which need not be UTF-8 as `decodeURIComponent` demands. */
const percentDecoded = (text: string) => Buffer.from(unescape(Buffer.from(text).toString('latin1')), 'latin1');
