import type { InternalMessage } from '../log/entries.ts';
import { textOf } from '../protocol/messages.ts';
import type { Match } from '../protocol/resources.ts';
import {
  CONVERSATIONS_AT_ONCE,
  type ConversationSortKey,
  type ConversationStore,
  type StoredConversation,
  sortKeyOf,
} from '../store/conversation-store.ts';
import { nextTurn } from '../support/event-loop.ts';
import { excerptOf, searchForm } from '../support/search-text.ts';

// A search reads the owner's own messages, newest conversation first. With no index, a turn costs nothing more, what
// any release has stored is found, and a delete has no second copy to miss.

/** A request ends its page once it has read about this much. */
const MAX_CHARS = 32 * 2 ** 20;
/** What reading a row counts as, however little it holds. */
const ROW_CHARS = 256;
/** Streams go on after each stretch of this much. Those of one message overlap by more than any word of a query. */
const STRETCH_CHARS = 32_000;
const OVERLAP_CHARS = 2000;

export interface Found {
  hits: { conversation: StoredConversation; match?: Match }[];
  /** The last conversation that was searched, unless none is left. */
  next?: ConversationSortKey;
}

/** The conversations in which each of the words stands somewhere: in the title, or in a message of any branch. */
export async function search(
  store: ConversationStore,
  owner: string,
  words: string[],
  { limit, before, maxChars = MAX_CHARS }: { limit: number; before?: ConversationSortKey; maxChars?: number },
): Promise<Found> {
  const hits: Found['hits'] = [];
  let next = before;
  for (let read = 0; read < maxChars; ) {
    const batch = await store.list(owner, CONVERSATIONS_AT_ONCE, next);
    const candidates = new Map(batch.map((conversation) => [conversation.key, new Candidate(conversation, words)]));
    const open = new Set(candidates.keys());
    for await (const { conversation, id, message, chars } of store.saidIn(open)) {
      const candidate = candidates.get(conversation);
      if (await candidate?.read(id, message)) open.delete(conversation);
      read += chars + ROW_CHARS;
      if (read % STRETCH_CHARS < chars + ROW_CHARS) await nextTurn();
    }
    for (const candidate of candidates.values()) {
      const { conversation } = candidate;
      if (candidate.hasAllWords) {
        if (hits.length === limit) return { hits, next };
        await nextTurn();
        hits.push({ conversation, match: candidate.match() });
      }
      next = sortKeyOf(conversation);
      read += ROW_CHARS;
    }
    if (batch.length < CONVERSATIONS_AT_ONCE) return { hits };
  }
  return { hits, next };
}

/** One conversation, while its messages are read. */
class Candidate {
  readonly conversation: StoredConversation;
  readonly #words: string[];
  readonly #missing: Set<string>;
  /** The first text that has had the most words. */
  #best: { messageId: string; text: string; words: string[] } | undefined;

  constructor(conversation: StoredConversation, words: string[]) {
    this.conversation = conversation;
    this.#words = words;
    const title = searchForm(conversation.title);
    this.#missing = new Set(words.filter((word) => !title.includes(word)));
  }

  get hasAllWords(): boolean {
    return this.#missing.size === 0;
  }

  /** True once no other message could make a better excerpt. */
  async read(messageId: string, { role, content }: InternalMessage): Promise<boolean> {
    const whole = role === 'user' || role === 'assistant' ? textOf(content) : '';
    for (let from = 0; from < whole.length; from += STRETCH_CHARS) {
      if (from > 0) await nextTurn();
      const text = whole.slice(Math.max(0, from - OVERLAP_CHARS), from + STRETCH_CHARS);
      const form = searchForm(text);
      const words = this.#words.filter((word) => form.includes(word));
      for (const word of words) this.#missing.delete(word);
      if (words.length > (this.#best?.words.length ?? 0)) this.#best = { messageId, text, words };
    }
    return this.#best?.words.length === this.#words.length;
  }

  match(): Match | undefined {
    const best = this.#best;
    return best && { message_id: best.messageId, excerpt: excerptOf(best.text, best.words) };
  }
}
