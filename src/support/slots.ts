import { randomUUID } from 'node:crypto';

// A file goes into JSON as base64. To keep it out of memory, the JSON is made with a short slot in its place,
// and the slot is filled piece by piece on the way to the socket. Its mark is one that no outsider can know.

const MARK = randomUUID();
const OPENING = `${MARK}<`;
const SLOT = new RegExp(`${OPENING}(\\w+)>`);

export interface Bytes {
  size: number;
  /** Each piece but the last has a multiple of three bytes. */
  read(): AsyncIterable<Buffer>;
}

/** What fills each slot, by its key. */
export type Fillings = ReadonlyMap<string, Bytes>;

export const slotFor = (key: string): string => `${OPENING}${key}>`;

/** The same in every process, for a fingerprint. */
export const withoutMarks = (text: string): string => text.replaceAll(MARK, '');

/** The text with its slots filled, in pieces, and its length in bytes. */
export function fillSlots(text: string, fillings: Fillings): { length: number; pieces: AsyncIterable<string> } {
  return inPieces<string>(text.split(SLOT).map((part, at) => (at % 2 ? (fillings.get(part) ?? '') : part)));
}

/** The same for text that is encoded already. No slot may lie across two of its pieces. */
export function fillSlotsInBytes(encoded: Buffer[], fillings: Fillings) {
  const parts: (Buffer | Bytes)[] = [];
  for (let rest of encoded) {
    for (let start = rest.indexOf(OPENING); start !== -1; start = rest.indexOf(OPENING)) {
      const end = rest.indexOf('>', start);
      const filling = fillings.get(rest.toString('utf8', start + OPENING.length, end));
      parts.push(rest.subarray(0, start), ...(filling ? [filling] : []));
      rest = rest.subarray(end + 1);
    }
    parts.push(rest);
  }
  return inPieces<Buffer>(parts);
}

function inPieces<Text extends string | Buffer>(parts: (Text | Bytes)[]) {
  const isFilling = (part: Text | Bytes): part is Bytes => typeof part === 'object' && 'read' in part;
  const lengths = parts.map((part) => (isFilling(part) ? base64Length(part.size) : Buffer.byteLength(part)));
  async function* pieces(): AsyncIterable<Text | string> {
    for (const part of parts.splice(0)) {
      if (isFilling(part)) for await (const bytes of part.read()) yield bytes.toString('base64');
      else yield part;
    }
  }
  return { length: lengths.reduce((sum, length) => sum + length, 0), pieces: pieces() };
}

/** The same fillings. `onError` hears of one that cannot be read, before its reader does. */
export function watched(fillings: Fillings, onError: (error: unknown) => void): Fillings {
  async function* read(bytes: Bytes) {
    try {
      for await (const piece of bytes.read()) yield piece;
    } catch (error) {
      onError(error);
      throw error;
    }
  }
  return new Map([...fillings].map(([key, bytes]) => [key, { size: bytes.size, read: () => read(bytes) }]));
}

/** For the same slots, to be left empty. */
export const emptied = (fillings: Fillings): Fillings =>
  new Map([...fillings.keys()].map((key) => [key, { size: 0, async *read() {} }]));

/** For a program that wants the whole value in memory. */
export async function filled<Value>(value: Value, fillings: Fillings): Promise<Value> {
  if (typeof value === 'string') {
    if (!value.includes(MARK)) return value;
    let whole = '';
    for await (const piece of fillSlots(value, fillings).pieces) whole += piece;
    return whole as Value;
  }
  if (typeof value !== 'object' || value === null || fillings.size === 0) return value;
  const entries = Object.entries(value);
  for (const entry of entries) entry[1] = await filled(entry[1], fillings);
  return (Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries)) as Value;
}

const base64Length = (bytes: number) => Math.ceil(bytes / 3) * 4;
