import { storeFile } from '../files/intake.ts';
import { infoOf, withFiles, withSlots } from '../files/outgoing.ts';
import type { Caller } from '../policy/caller.ts';
import type { FileForm, FileInfo } from '../protocol/files.ts';
import { type Page, type PageQuery, pageOf } from '../protocol/pages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { FileStore, StoredFile } from '../store/file-store.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import type { Fillings } from '../support/slots.ts';
import { quote } from '../support/text.ts';

/** How long an upload waits for a message to use it. */
const UNUSED_MS = 24 * 3_600_000;

export interface Upload {
  name?: string;
  /** It only chooses among kinds of text. */
  type?: string;
  bytes: AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
}

/** An owner's files. */
export class Files {
  readonly maxBytes: number;
  readonly #store: FileStore;

  constructor(store: FileStore, maxBytes: number) {
    this.#store = store;
    this.maxBytes = maxBytes;
  }

  async upload({ owner }: Caller, { name, type, bytes, signal }: Upload): Promise<FileInfo> {
    const hold = (ticket: string) => ({ ticket, expiresAt: clock.now() + UNUSED_MS });
    const arrival = { owner, name, declaredType: type, origin: newId(), isListed: true, hold };
    return infoOf(await storeFile(this.#store, arrival, this.#withinLimit(bytes), { signal, accept: refuseBomb }));
  }

  checkSize(bytes: number): void {
    if (bytes <= this.maxBytes) return;
    throw new Refusal(
      'body_too_large',
      `The file is larger than ${this.maxBytes} bytes, this server's MAX_FILE_BYTES.`,
      {
        max_bytes: this.maxBytes,
      },
    );
  }

  /** The newest first. */
  async list({ owner }: Caller, { limit, cursor }: PageQuery): Promise<Page<FileInfo>> {
    return pageOf((await this.#store.list(owner, limit + 1, cursor)).map(infoOf), limit, ({ id }) => id);
  }

  async read(caller: Caller, id: string): Promise<FileInfo> {
    return infoOf(await this.#find(caller, id));
  }

  async content(caller: Caller, id: string): Promise<FileInfo & { bytes: AsyncIterable<Buffer> }> {
    const file = await this.#find(caller, id);
    return { ...infoOf(file), bytes: this.#store.read(file) };
  }

  /** Messages that use it stay, and the model is told that it has gone. */
  async delete(caller: Caller, id: string): Promise<void> {
    await this.#store.delete((await this.#find(caller, id)).id, caller.owner);
  }

  /** A page, a run or an event as a caller sees it, with slots for its files. */
  withSlots<Value>(value: Value, form?: FileForm): Promise<{ value: Value; fillings: Fillings }> {
    return withSlots(this.#store, value, form);
  }

  /** The same, with the files in memory. */
  inline<Value>(value: Value, form?: FileForm): Promise<Value> {
    return withFiles(this.#store, value, form);
  }

  async #find({ owner }: Caller, id: string): Promise<StoredFile> {
    const file = await this.#store.find(id, owner);
    if (!file) throw new Refusal('not_found', `There is no file ${quote(id)}.`);
    return file;
  }

  async *#withinLimit(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    let size = 0;
    for await (const chunk of chunks) {
      size += chunk.length;
      this.checkSize(size);
      yield chunk;
    }
    if (size === 0) throw new Refusal('invalid_request', 'The file is empty.');
  }
}

function refuseBomb({ isTooLargeUnpacked }: { isTooLargeUnpacked?: boolean }): void {
  if (isTooLargeUnpacked)
    throw new Refusal('body_too_large', 'The file is far larger unpacked than this server reads.');
}
