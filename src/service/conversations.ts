import { convertAttachments } from '../files/convert.ts';
import type { RunSpec } from '../log/entries.ts';
import { runIdOf } from '../log/messages.ts';
import type { Caller } from '../policy/caller.ts';
import { resolveSpec } from '../policy/resolve.ts';
import { runSettingsSchema } from '../protocol/chat-request.ts';
import { type Page, pageOf, parseTimedCursor, timedCursor } from '../protocol/pages.ts';
import { parseRequest } from '../protocol/problems.ts';
import type { ConversationsQuery } from '../protocol/queries.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Conversation, ConversationListing, ConversationPatch } from '../protocol/resources.ts';
import { type ConversationSortKey, type StoredConversation, sortKeyOf } from '../store/conversation-store.ts';
import { wordsOf } from '../support/search-text.ts';
import { Semaphores } from '../support/semaphore.ts';
import { quote } from '../support/text.ts';
import { Branch } from './branch.ts';
import type { Dependencies } from './dependencies.ts';
import type { Runs } from './runs.ts';
import { search } from './search.ts';

/** What a caller can do with conversations, apart from talking in them. */
export class Conversations {
  readonly #deps: Dependencies;
  readonly #runs: Runs;
  /** One search at a time for each owner, so that nobody's many searches crowd out the streams. */
  readonly #searching = new Semaphores(1);

  constructor(deps: Dependencies, runs: Runs) {
    this.#deps = deps;
    this.#runs = runs;
  }

  async list({ owner }: Caller, { limit, cursor, q = '' }: ConversationsQuery): Promise<Page<ConversationListing>> {
    const store = this.#deps.store.conversations;
    const before = cursor === undefined ? undefined : parseCursor(cursor);
    const words = wordsOf(q);
    if (words.length === 0) {
      const page = pageOf(await store.list(owner, limit + 1, before), limit, (last) => cursorOf(sortKeyOf(last)));
      return { ...page, data: page.data.map(conversationOf) };
    }
    const { hits, next } = await this.#searching.use(owner, () => search(store, owner, words, { limit, before }));
    return {
      data: hits.map(({ conversation, match }) => ({ ...conversationOf(conversation), ...(match && { match }) })),
      next_cursor: next ? cursorOf(next) : null,
    };
  }

  async read(caller: Caller, id: string): Promise<Conversation> {
    return conversationOf(await this.#find(caller, id));
  }

  /** Settings are merged, and a `null` removes one. */
  async update(caller: Caller, id: string, { title, settings: changes }: ConversationPatch): Promise<Conversation> {
    const { store, agents, roles } = this.#deps;
    const allowed = roles.permissions(caller);
    // The check may ask other servers, so it holds no lock, and is made again if another update gets in first.
    for (let stored = await this.#find(caller, id); ; ) {
      const settings = changes && parseRequest(runSettingsSchema, { ...stored.settings, ...changes });
      // Settings that no run could start with would break every later request.
      if (settings) await resolveSpec(agents.check(settings, allowed), this.#deps, allowed);
      const { written, current } = await store.conversations.update(caller.owner, stored, { title, settings });
      if (!current) throw noSuchConversation(id);
      if (written) return conversationOf(current);
      stored = current;
    }
  }

  async branch(caller: Caller, id: string, leaf: string | undefined): Promise<Branch> {
    const conversation = await this.#find(caller, id);
    await convertAttachments(this.#deps.store, caller.owner, conversation);
    return Branch.load(this.#deps, conversation, leaf);
  }

  /** Summarises now, in a run of its own, with the model and the limits of the last turn. Returns that run's id. */
  async compact(caller: Caller, id: string): Promise<string> {
    const { head } = await this.#find(caller, id);
    if (!head) throw new Refusal('invalid_request', 'The conversation has no messages to summarise.');
    const last = await this.#deps.feeds.use(runIdOf(head), ({ state }) => state.spec);
    const allowed = this.#deps.roles.permissions(caller);
    if (
      last.agent === undefined
        ? ![last.model, ...(last.fallbackModels ?? [])].every(allowed.models)
        : !allowed.agents(last.agent)
    ) {
      throw new Refusal(
        'forbidden',
        "Your roles no longer allow the model or the agent of this conversation's last turn.",
      );
    }
    const spec: RunSpec = {
      ...last,
      tools: [],
      signIns: undefined,
      toolInstructions: undefined,
      clientTools: undefined,
      handoffs: undefined,
      delegates: undefined,
      carried: undefined,
      onlyCompacts: true,
    };
    return this.#runs.launch(caller, { spec, input: [], conversation: { id } });
  }

  /** Stops the active run and all that are queued, and returns their ids. */
  async cancel(caller: Caller, id: string): Promise<string[]> {
    return this.#cancelRuns(caller, await this.#find(caller, id));
  }

  async delete(caller: Caller, id: string): Promise<void> {
    // Found once: by the time its runs have ended, the name may belong to a new conversation.
    const conversation = await this.#find(caller, id);
    await this.#cancelRuns(caller, conversation);
    await this.#deps.store.eraser.deleteConversation(caller.owner, conversation.key);
  }

  async #cancelRuns(caller: Caller, { key }: StoredConversation): Promise<string[]> {
    const ids = await this.#deps.store.conversations.unfinishedRuns(key);
    await this.#runs.cancelEach(caller, ids);
    return ids;
  }

  async #find({ owner }: Caller, id: string): Promise<StoredConversation> {
    const conversation = await this.#deps.store.conversations.find(owner, id);
    if (!conversation) throw noSuchConversation(id);
    return conversation;
  }
}

const cursorOf = ({ updatedAt, key }: ConversationSortKey) => timedCursor(updatedAt, key);

function parseCursor(cursor: string): ConversationSortKey {
  const [updatedAt, key] = parseTimedCursor(cursor);
  return { updatedAt, key };
}

const noSuchConversation = (id: string) => new Refusal('not_found', `There is no conversation ${quote(id)}.`);

export function conversationOf({
  id,
  title,
  settings,
  active_run_id,
  created_at,
  updated_at,
}: StoredConversation): Conversation {
  return {
    id,
    title,
    settings,
    active_run_id,
    created_at: new Date(created_at).toISOString(),
    updated_at: new Date(updated_at).toISOString(),
  };
}
