import { isUtf8 } from 'node:buffer';
import { decodeBuffer } from 'encoding-sniffer';
import { BOM_BYTES } from '../support/decode.ts';
import { type Findings, withText } from './inspection.ts';

/** The encodings that systems save text in, as the detector names them and as the decoder does. */
const ENCODINGS: Record<string, string> = {
  ascii: 'utf-8',
  'utf-8': 'utf-8',
  'utf-8-sig': 'utf-8',
  'utf-16': 'utf-16le',
  'utf-16-le': 'utf-16le',
  'utf-16-be': 'utf-16be',
  cp874: 'windows-874',
  cp932: 'shift_jis',
  cp949: 'euc-kr',
  cp1251: 'windows-1251',
  cp1252: 'windows-1252',
  cp1253: 'windows-1253',
  cp1255: 'windows-1255',
  cp1256: 'windows-1256',
  big5hkscs: 'big5',
  gb18030: 'gb18030',
};

/** Finds nothing in bytes that are not text. */
export async function readText(bytes: Buffer, isPartial: boolean): Promise<Findings> {
  // UTF-8 needs no guess, and the detector takes a coloured log, or a table that begins with "BMI", for binary.
  const encoding = isUtf8(bytes) && !bytes.includes(0) ? 'utf-8' : await detectEncoding(bytes);
  if (!encoding) return {};
  return withText(decodeBuffer(bytes, { defaultEncoding: encoding, maxBytes: BOM_BYTES }), isPartial);
}

async function detectEncoding(bytes: Buffer): Promise<string | undefined> {
  const { chardet } = await import('jschardet');
  const options = { includeEncodings: Object.keys(ENCODINGS), compatNames: false, maxBytes: bytes.length };
  return ENCODINGS[chardet.detect(bytes, options).encoding ?? ''];
}
