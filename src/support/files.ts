import { readFileSync } from 'node:fs';
import { decodeText } from './decode.ts';
import { ConfigError, messageOf } from './errors.ts';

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
