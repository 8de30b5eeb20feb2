import { infoOf, storedIdsIn } from '../files/outgoing.ts';
import type { Feed } from '../live/feed.ts';
import type { InternalMessage } from '../log/entries.ts';
import { forCaller } from '../log/messages.ts';
import { EXPORT_VERSION, type ExportLine } from '../protocol/export.ts';
import type { Message } from '../protocol/messages.ts';
import type { RunRecord } from '../protocol/resources.ts';
import type { MessageLink, StoredConversation } from '../store/conversation-store.ts';
import type { StoredFile } from '../store/file-store.ts';
import { clock } from '../support/clock.ts';
import { nextTurn } from '../support/event-loop.ts';
import type { AdminRuns } from './admin/runs.ts';
import type { Connections } from './connections.ts';
import { conversationOf } from './conversations.ts';
import type { Dependencies } from './dependencies.ts';
import type { Files } from './files.ts';
import type { UsageReports } from './usage.ts';

const PAGE_ROWS = 100;
const USAGE_ROWS = 5000;

export type Sources = Dependencies & {
  files: Files;
  connections: Connections;
  adminRuns: AdminRuns;
  usage: UsageReports;
};

/** What the reader of an export may see. */
interface View {
  message(kept: InternalMessage): Message;
  run(feed: Feed, sources: Sources): Promise<RunRecord | undefined>;
  /** Of a file that no exported line has named. */
  hasFile(file: StoredFile): boolean;
}

export const OWNERS_VIEW: View = {
  message: forCaller,
  run: async (feed) => (feed.state.parent?.hidden ? undefined : feed.record()),
  // One that is not listed may be a hidden tool's.
  hasFile: ({ isListed }) => isListed,
};

export const ADMINS_VIEW: View = {
  message: ({ private: _, ...message }) => message,
  run: (feed, { adminRuns }) => adminRuns.inFull(feed.state.id),
  hasFile: () => true,
};

/** All that one owner has, a line at a time. Nothing is read from the store until its line is asked for. */
export class Export implements AsyncIterable<ExportLine> {
  readonly #deps: Sources;
  readonly #owner: string;
  readonly #view: View;
  readonly #namedFiles = new Set<string>();

  constructor(deps: Sources, owner: string, view: View) {
    this.#deps = deps;
    this.#owner = owner;
    this.#view = view;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<ExportLine> {
    yield { type: 'export', data: { version: EXPORT_VERSION, owner: this.#owner, created_at: timeOf(clock.now()) } };
    let lines = 1;
    for (const part of [this.#conversations(), this.#runs(), this.#files(), this.#connections(), this.#usage()]) {
      for await (const line of part) {
        for (const id of storedIdsIn(line)) this.#namedFiles.add(id);
        yield await this.#deps.files.inline(line, 'ids');
        lines++;
        // SQLite answers at once, and a socket on loopback is never full.
        await nextTurn();
      }
    }
    yield { type: 'end', data: { lines: lines + 1 } };
  }

  async *#conversations(): AsyncGenerator<ExportLine> {
    const { conversations } = this.#deps.store;
    const pageAfter = (last?: StoredConversation) => conversations.ofOwner(this.#owner, PAGE_ROWS, last?.id);
    for await (const conversation of paged(pageAfter)) {
      yield { type: 'conversation', data: { ...conversationOf(conversation), head: conversation.head } };
      for (const { bytes, ...link } of (await conversations.links(conversation.key)).sort(asWritten)) {
        for (const message of await conversations.messagesUpTo(link.id, 1))
          yield {
            type: 'message',
            data: { ...link, conversation_id: conversation.id, ...this.#view.message(message) },
          };
      }
    }
  }

  async *#runs(): AsyncGenerator<ExportLine> {
    const { store, feeds } = this.#deps;
    for await (const id of paged((last?: string) => store.runs.ofOwner(this.#owner, PAGE_ROWS, last))) {
      const [record] = await feeds.viewEach([id], (feed) => this.#view.run(feed, this.#deps));
      if (record) yield { type: 'run', data: await store.feedback.addTo(record) };
    }
  }

  async *#files(): AsyncGenerator<ExportLine> {
    const { files } = this.#deps.store;
    for await (const file of paged((last?: StoredFile) => files.ofOwner(this.#owner, PAGE_ROWS, last?.id))) {
      if (!this.#namedFiles.has(file.id) && !this.#view.hasFile(file)) continue;
      yield { type: 'file', data: { ...infoOf(file), created_at: timeOf(file.createdAt) } };
      let offset = 0;
      for await (const piece of files.read(file)) {
        yield { type: 'file_piece', data: { file_id: file.id, offset, base64: piece.toString('base64') } };
        offset += piece.length;
      }
    }
  }

  async *#connections(): AsyncGenerator<ExportLine> {
    for (const data of await this.#deps.connections.ofOwner(this.#owner)) yield { type: 'connection', data };
  }

  async *#usage(): AsyncGenerator<ExportLine> {
    for (let cursor: string | undefined | null; cursor !== null; ) {
      const page = await this.#deps.usage.totals({
        owner: this.#owner,
        group_by: ['day', 'agent', 'model'],
        limit: USAGE_ROWS,
        cursor,
      });
      for (const data of page.data) yield { type: 'usage', data };
      cursor = page.next_cursor;
    }
  }
}

const timeOf = (ms: number) => new Date(ms).toISOString();

/** So that a parent comes before its children. A message's id is its run's, and then a number. */
const asWritten = (a: MessageLink, b: MessageLink) =>
  a.run_id === b.run_id ? a.id.length - b.id.length || (a.id < b.id ? -1 : 1) : a.run_id < b.run_id ? -1 : 1;

async function* paged<Item>(pageAfter: (last?: Item) => Promise<Item[]>): AsyncGenerator<Item> {
  for (let page = await pageAfter(); page.length > 0; page = await pageAfter(page.at(-1))) {
    yield* page;
    await nextTurn();
  }
}
