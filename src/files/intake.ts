import { createHash } from 'node:crypto';
import { type Inspection, inspect } from '../documents/inspect.ts';
import { textType } from '../documents/media-types.ts';
import { type Content, type FileStore, type NewFile, PIECE_BYTES, type StoredFile } from '../store/file-store.ts';
import { head } from '../support/text.ts';
import { storeText } from './text.ts';

const MAX_NAME_CHARS = 255;

/** A file on its way in. */
export interface Arrival extends Omit<NewFile, 'type' | 'name'> {
  name?: string;
  declaredType?: string;
  /** Where the bytes have been read already. */
  inspection?: Inspection;
}

interface IntakeOptions {
  signal?: AbortSignal;
  /** Throws to refuse the file. */
  accept?(problem: Pick<Inspection, 'isTooLargeUnpacked' | 'problem'>): void;
}

/** Stores bytes as they come. If that fails, or the owner has them already, nothing of this copy is left. */
export async function storeFile(
  files: FileStore,
  arrival: Arrival,
  bytes: AsyncIterable<Uint8Array>,
  { signal, accept }: IntakeOptions = {},
): Promise<StoredFile> {
  const { owner, name, declaredType } = arrival;
  const draft = await files.beginDraft(owner);
  try {
    const hasher = createHash('sha256');
    for await (const piece of inPieces(bytes)) {
      hasher.update(piece);
      await files.writePiece(draft, draft.size / PIECE_BYTES, piece);
      draft.size += piece.length;
    }
    const hash = hasher.digest('hex');
    const known = await reuse(files, arrival, hash, accept);
    if (known) return known;

    const { contentId, size } = draft;
    const found =
      arrival.inspection ?? (await inspect({ size, name, declaredType, owner, read: () => files.read(draft) }, signal));
    accept?.(found);
    const { text, isCut, ...facts } = found;
    const textFacts = await storeText(files, draft, found);
    const content: Content = { contentId, size, hash: found.isUnread ? unread(hash) : hash, ...facts, ...textFacts };
    return await files.complete(content, fileOf(arrival, found.type));
  } finally {
    // Should this fail too, the draft expires by itself.
    await files.endDraft(draft).catch(() => {});
  }
}

/** For bytes that can be read twice. Clients that keep their own history send the same ones with every turn. */
export async function storeUnlessKnown(
  files: FileStore,
  arrival: Arrival,
  read: () => AsyncIterable<Uint8Array>,
): Promise<StoredFile> {
  const { hash } = await measure(read());
  const known = (await reuse(files, arrival, hash)) ?? (await reuse(files, arrival, unread(hash)));
  return known ?? storeFile(files, arrival, read());
}

export async function measure(bytes: AsyncIterable<Uint8Array>): Promise<{ hash: string; size: number }> {
  const hasher = createHash('sha256');
  let size = 0;
  for await (const piece of bytes) {
    hasher.update(piece);
    size += piece.length;
  }
  return { hash: hasher.digest('hex'), size };
}

/** Bytes whose reading failed are kept apart, so that uploading them again is a new try. */
export const unread = (hash: string) => `${hash}_unread`;

async function reuse(
  files: FileStore,
  arrival: Arrival,
  hash: string,
  accept?: IntakeOptions['accept'],
): Promise<StoredFile | undefined> {
  const content = await files.findContent(arrival.owner, hash);
  if (!content) return undefined;
  accept?.(content);
  // Only its name tells one kind of text from another.
  return files.reuse(hash, fileOf(arrival, content.kind === 'text' ? textType(arrival, '') : content.type));
}

function fileOf({ name, declaredType, inspection, ...arrival }: Arrival, type: string): NewFile {
  const plain = head((name ?? '').replace(/\p{Cc}+/gu, ' ').trim(), MAX_NAME_CHARS).toWellFormed();
  return { ...arrival, type, name: plain || (type.startsWith('image/') ? 'image' : 'file') };
}

async function* inPieces(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Buffer> {
  let held: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    held.push(chunk);
    size += chunk.length;
    if (size < PIECE_BYTES) continue;
    let rest = Buffer.concat(held);
    for (; rest.length >= PIECE_BYTES; rest = rest.subarray(PIECE_BYTES)) yield rest.subarray(0, PIECE_BYTES);
    [held, size] = [[rest], rest.length];
  }
  if (size > 0) yield Buffer.concat(held);
}
