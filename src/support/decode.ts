import { readFileSync } from 'node:fs';
import { getEncoding } from 'encoding-sniffer/sniffer';
import { ConfigError, messageOf } from './errors.ts';

/** Given only this many bytes, the sniffer heeds a byte-order mark, and no `<meta>` tag that the text may quote. */
export const BOM_BYTES = 3;

/** Text as editors and shells save it: UTF-8, or UTF-16 with a byte-order mark. `undefined` for any other bytes. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const encoding = getEncoding(bytes, { defaultEncoding: 'utf-8', maxBytes: BOM_BYTES });
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Reads a file that the operator wrote. */
export function readTextFile(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new ConfigError(`${path} cannot be read: ${messageOf(error)}`);
  }
  const text = decodeText(bytes);
  if (text === undefined) throw new ConfigError(`${path} is not UTF-8 text. Save it as UTF-8.`);
  return text;
}
