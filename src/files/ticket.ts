import { Readable } from 'node:stream';
import type { Inspection } from '../documents/inspect.ts';
import { fileIdOf, filenameOf, isInline, storedUrl, urlOf, withUrl } from '../log/attachments.ts';
import { estimateFile } from '../model/tokens.ts';
import type { FileInfo } from '../protocol/files.ts';
import { type Attachment, attachmentsOf, type Message, mapAttachments } from '../protocol/messages.ts';
import type { FileHold } from '../store/file-holds.ts';
import type { FileStore, StoredFile } from '../store/file-store.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { hashOf } from '../support/json.ts';
import type { ToolFile } from '../tools/tool.ts';
import { parseDataUrl } from './data-url.ts';
import { type Arrival, storeUnlessKnown } from './intake.ts';
import { infoOf } from './outgoing.ts';
import { preview } from './preview.ts';

/** Only a crash leaves a ticket open for this long. */
const TICKET_MS = 3_600_000;

interface TicketOptions {
  owner: string;
  /** The same bytes under the same name are one file within a conversation, and within all that is outside any. */
  conversationId?: string;
}

/** Files on their way into a run. It holds them until the run keeps them, or until it is closed. */
export class Ticket {
  readonly #store: FileStore;
  readonly #options: TicketOptions;
  #hold: FileHold | undefined;
  /** By data URL. */
  #inspections: Map<string | undefined, Inspection> | undefined;

  constructor(store: FileStore, options: TicketOptions) {
    this.#store = store;
    this.#options = options;
  }

  /** Absent while it holds nothing. */
  get id(): string | undefined {
    return this.#hold?.ticket;
  }

  /** The text that a model will read of an attachment, should it be stored. */
  async preview(part: Attachment): Promise<string | undefined> {
    const url = urlOf(part);
    const known = this.#inspections?.get(url);
    const { text, inspection } = known ? { text: known.text } : await preview(this.#store, this.#options.owner, part);
    if (inspection) this.#inspections = (this.#inspections ?? new Map()).set(url, inspection);
    return text;
  }

  /** The messages as a log has them. `onUnknown` hears of each `file_id` that is not one of the owner's. */
  async store<Kind extends Message>(
    messages: Kind[],
    onUnknown?: (id: string, message: Kind) => void,
  ): Promise<Kind[]> {
    const stored = new Map<Attachment, Attachment>();
    for (const message of messages) {
      for (const part of attachmentsOf(message)) {
        const url = urlOf(part);
        const id = fileIdOf(part);
        if (isInline(url)) {
          const { file, header } = await this.#storeData(url, message.role, filenameOf(part));
          stored.set(part, { ...withUrl(part, storedUrl(header, file.id)), stored: factsOf(file) });
        } else if (id) {
          const file = await this.#store.hold(id, this.#options.owner, this.#open());
          if (file) stored.set(part, { ...part, stored: factsOf(file) });
          else if (!url) onUnknown?.(id, message);
        }
      }
    }
    return stored.size > 0
      ? messages.map((each) => mapAttachments(each, (part) => stored.get(part) ?? part))
      : messages;
  }

  /** A tool's images as a log has them. */
  async storeImages(urls: string[]): Promise<string[]> {
    const stored: string[] = [];
    for (const url of urls) {
      const data = isInline(url) ? await this.#storeData(url, 'tool') : undefined;
      stored.push(data ? storedUrl(data.header, data.file.id) : url);
    }
    return stored;
  }

  /** The files that a tool has made. */
  async storeFiles(files: ToolFile[], { isListed }: { isListed: boolean }): Promise<FileInfo[]> {
    const stored: FileInfo[] = [];
    for (const { name, type, data } of files) {
      const bytes = typeof data === 'string' ? Buffer.from(data) : data;
      const arrival = this.#arrivalOf(name, type, isListed);
      stored.push(infoOf(await storeUnlessKnown(this.#store, arrival, () => Readable.from([bytes]))));
    }
    return stored;
  }

  /** For a run that exists already. A new run keeps its files as it is admitted. */
  async keepFor(runId: string): Promise<void> {
    if (this.id) await this.#store.keep(this.id, this.#options.owner, runId);
  }

  /** Erases what no run has kept. It never rejects: holds that stay open expire by themselves. */
  async close(): Promise<void> {
    if (this.id) await this.#store.release(this.id, this.#options.owner).catch(() => {});
  }

  async #storeData(url: string, role: Message['role'], name?: string): Promise<{ file: StoredFile; header: string }> {
    const { header, declaredType, pieces } = parseDataUrl(url);
    // A tool's result may be hidden from the owner.
    const arrival = {
      ...this.#arrivalOf(name, declaredType, role !== 'tool'),
      inspection: this.#inspections?.get(url),
    };
    return { file: await storeUnlessKnown(this.#store, arrival, pieces), header };
  }

  #arrivalOf(name: string | undefined, declaredType: string | undefined, isListed: boolean): Arrival {
    const { owner, conversationId = null } = this.#options;
    const origin = hashOf([conversationId, name ?? null, isListed]);
    return { owner, name, declaredType, origin, isListed, hold: () => this.#open() };
  }

  #open(): FileHold {
    this.#hold ??= { ticket: newId(), expiresAt: clock.now() + TICKET_MS };
    return this.#hold;
  }
}

const factsOf = (file: StoredFile): Attachment['stored'] => ({
  tokens: estimateFile(file),
  isMedia: file.kind === 'image' || file.kind === 'pdf',
  hasText: file.textBytes !== undefined,
});
