import { isUtf8 } from 'node:buffer';
import { decodeBuffer } from 'encoding-sniffer';
import { BOM_BYTES } from '../support/decode.ts';
import { type Findings, withText } from './inspection.ts';

/** As the detector names them, and as the decoder does. */
const UNICODE: Record<string, string> = {
  ascii: 'utf-8',
  'utf-8': 'utf-8',
  'utf-8-sig': 'utf-8',
  'utf-16': 'utf-16le',
  'utf-16-le': 'utf-16le',
  'utf-16-be': 'utf-16be',
};

/** Given other single-byte encodings to choose from, the detector takes Western tables with few accents for them. */
const LEGACY: Record<string, string> = {
  cp1252: 'windows-1252',
  cp932: 'shift_jis',
  cp949: 'euc-kr',
  big5hkscs: 'big5',
  gb18030: 'gb18030',
};

const TAB = 9;
/** Bytes below a tab, which text has only by accident. */
const MAX_STRAY_BYTES = 8;

/** Finds nothing in bytes that are not text. */
export async function readPlainText(bytes: Buffer, isPartial: boolean): Promise<Findings> {
  const detected = isUtf8Text(bytes) ? 'utf-8' : await detectEncoding(bytes);
  const guessedEncoding = LEGACY[detected];
  const encoding = UNICODE[detected] ?? guessedEncoding;
  if (!encoding) return {};
  const text = decodeBuffer(bytes, { defaultEncoding: encoding, maxBytes: BOM_BYTES });
  // Binary numbers can pass for UTF-16 without a byte-order mark, but only they have zeros among them.
  if (detected.startsWith('utf-16-') && text.includes('\0')) return {};
  return { ...withText(text, isPartial), ...(guessedEncoding && { guessedEncoding }) };
}

/**
 * Such text needs no guess, and the detector would make some wrong ones: that a coloured log or a table that begins
 * with "BMI" is binary, and that a short text with a stray NUL is UTF-16.
 */
function isUtf8Text(bytes: Buffer): boolean {
  let allowed = Math.min(MAX_STRAY_BYTES, bytes.length / 20);
  return isUtf8(bytes) && bytes.every((byte) => byte >= TAB || --allowed >= 0);
}

async function detectEncoding(bytes: Buffer): Promise<string> {
  const { chardet } = await import('jschardet');
  const includeEncodings = Object.keys({ ...UNICODE, ...LEGACY });
  return chardet.detect(bytes, { includeEncodings, compatNames: false, maxBytes: bytes.length }).encoding ?? 'binary';
}
