import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { deflate, inflate } from 'node:zlib';
import type { Inspection } from '../documents/inspect.ts';
import { type Content, type ContentFacts, type Draft, type FileStore, TEXT_PIECE } from '../store/file-store.ts';
import { quote } from '../support/text.ts';
import { infoOf } from './outgoing.ts';

// A file's text is found once, when the file arrives, so every later prompt has the same.

type TextFacts = Pick<ContentFacts, 'textBytes' | 'isPlain' | 'isCut'>;

export async function storeText(store: FileStore, draft: Draft, { kind, text, isCut }: Inspection): Promise<TextFacts> {
  if (text === undefined) return {};
  const textBytes = Buffer.byteLength(text);
  // Three more bytes, for a byte order mark.
  if (kind === 'text' && (await decoded(store.read(draft), textBytes + 3)).startsWith(text))
    return { textBytes: draft.size, isPlain: true };
  await store.writePiece(draft, TEXT_PIECE, await promisify(deflate)(text));
  return { textBytes, isCut };
}

/** The start of a file's text, up to this many bytes of UTF-8. */
export async function readText(store: FileStore, content: Content, maxBytes: number): Promise<string> {
  if (content.isPlain) return decoded(store.read(content), maxBytes);
  return decoded([await promisify(inflate)(await store.readPiece(content.contentId, TEXT_PIECE))], maxBytes);
}

async function decoded(pieces: AsyncIterable<Buffer> | Buffer[], maxBytes: number): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  let left = maxBytes;
  for await (const piece of pieces) {
    // As a stream, so that a character which the limit splits is left out.
    text += decoder.decode(piece.subarray(0, left), { stream: true });
    left -= piece.length;
    if (left <= 0) break;
  }
  return text;
}

/** For a tool, which wants all of one of its owner's files in memory. */
export async function readWhole(store: FileStore, owner: string, id: string) {
  const file = await store.find(String(id), owner);
  if (!file) throw new Error(`There is no file ${quote(String(id))}.`);
  const text = file.textBytes === undefined ? undefined : await readText(store, file, file.textBytes);
  return { ...infoOf(file), data: await buffer(store.read(file)), text };
}
