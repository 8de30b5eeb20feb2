import { unmarkIntegers } from '../../src/support/exact-json.ts';
import { beginsWith, type JsonObject } from '../../src/support/json.ts';

/** Each piece of a body is a write to the socket, which costs more than copying this much. */
const JOINED_BELOW_BYTES = 32_768;
/** Beside each byte there is the value that it was made from, at up to two bytes a character. */
const WEIGHT_PER_BYTE = 3;

/** Items of a list that were encoded together. */
interface Batch {
  items: unknown[];
  bytes: Buffer;
}

/**
 * Writes the bodies of one run's requests as JSON. Where a list, such as the messages or the tools, begins as it did
 * in the last body, that part is not encoded again. It goes by the values alone, so nothing can make it stale.
 */
export class BodyEncoder {
  #lists = new Map<string, Batch[]>();

  get weight(): number {
    let bytes = 0;
    for (const batches of this.#lists.values()) for (const batch of batches) bytes += batch.bytes.length;
    return bytes * WEIGHT_PER_BYTE;
  }

  /** Together, the pieces are what `JSON.stringify` gives. */
  encode(body: JsonObject): Buffer[] {
    const lists = new Map<string, Batch[]>();
    const pieces: Buffer[] = [];
    let text = '{';
    let comma = '';
    for (const [field, value] of Object.entries(body)) {
      const json = Array.isArray(value) ? '[' : jsonOf(value);
      if (!json) continue;
      text += `${comma}${JSON.stringify(field)}:${json}`;
      comma = ',';
      if (!Array.isArray(value)) continue;
      const batches = batchesOf(value, this.#lists.get(field));
      lists.set(field, batches);
      pieces.push(Buffer.from(text), ...batches.map(({ bytes }) => bytes));
      text = ']';
    }
    this.#lists = lists;
    return withSmallJoined([...pieces, Buffer.from(`${text}}`)]);
  }
}

const jsonOf = (value: unknown): string => unmarkIntegers(JSON.stringify(value) ?? '');

/** The earlier batches that the list still begins with, and one for the rest. */
function batchesOf(list: unknown[], earlier: Batch[] = []): Batch[] {
  const batches: Batch[] = [];
  let done = 0;
  for (const batch of earlier) {
    if (!beginsWith(list, batch.items, done)) break;
    batches.push(batch);
    done += batch.items.length;
  }
  if (done === list.length) return batches;
  const items = list.slice(done);
  const json = jsonOf(items);
  // Not from Node's shared pool, all of which it would keep in memory.
  const bytes = Buffer.allocUnsafeSlow(Buffer.byteLength(json));
  bytes.write(json);
  // The opening bracket becomes the comma after the batch before, if there is one.
  bytes.write(',');
  return [...batches, { items, bytes: bytes.subarray(done > 0 ? 0 : 1, -1) }];
}

function withSmallJoined(pieces: Buffer[]): Buffer[] {
  const joined: Buffer[] = [];
  const small: Buffer[] = [];
  for (const piece of pieces) {
    if (piece.length < JOINED_BELOW_BYTES) small.push(piece);
    else joined.push(...(small.length > 0 ? [Buffer.concat(small.splice(0))] : []), piece);
  }
  // A body ends with a brace, so some are left.
  return [...joined, Buffer.concat(small)];
}
