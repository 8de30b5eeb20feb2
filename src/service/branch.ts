import { forCaller, messageId } from '../log/messages.ts';
import { type Page, type PageQuery, pageOf } from '../protocol/pages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { RunRecord, StoredMessage } from '../protocol/resources.ts';
import type { MessageLink, StoredConversation } from '../store/conversation-store.ts';
import { nextTurn } from '../support/event-loop.ts';
import { MEGABYTE, weightOf } from '../support/memory.ts';
import { quote } from '../support/text.ts';
import type { Dependencies } from './dependencies.ts';

/** A page ends early once it holds this much, apart from its files. */
const PAGE_BYTES = 16 * MEGABYTE;
/** Of the messages that are read in one go. */
const BATCH_BYTES = MEGABYTE;

/** One path through a conversation, as messages or as runs. */
export class Branch {
  readonly #deps: Dependencies;
  readonly #tree: Tree;
  readonly #links: MessageLink[];
  /** Set only on the current branch. */
  readonly #activeRunId: string | null;

  static async load(
    deps: Dependencies,
    { key, head, active_run_id }: StoredConversation,
    leaf: string | undefined,
  ): Promise<Branch> {
    const tree = new Tree(await deps.store.conversations.links(key));
    if (leaf !== undefined && !tree.has(leaf))
      throw new Refusal('not_found', `The conversation has no message ${quote(leaf)}.`);
    const end = leaf === undefined ? head : tree.leafBelow(leaf);
    return new Branch(deps, tree, tree.branchTo(end), end === head ? active_run_id : null);
  }

  private constructor(deps: Dependencies, tree: Tree, links: MessageLink[], activeRunId: string | null) {
    this.#deps = deps;
    this.#tree = tree;
    this.#links = links;
    this.#activeRunId = activeRunId;
  }

  /** Oldest first. */
  async messages({ limit, cursor }: PageQuery): Promise<Page<StoredMessage>> {
    const links = after(this.#links, cursor, ({ id }) => id);
    const page = pageOf(links, Math.min(limit, countWithin(links, PAGE_BYTES)), ({ id }) => id);
    const data: StoredMessage[] = [];
    for (const unread = page.data; unread.length > 0; await nextTurn()) {
      const batch = unread.splice(0, countWithin(unread, BATCH_BYTES));
      const bodies = await this.#deps.store.conversations.messagesUpTo(batch.at(-1)?.id ?? '', batch.length);
      for (const [at, { bytes, ...link }] of batch.entries())
        if (bodies[at]) data.push({ ...forCaller(bodies[at]), ...link, sibling_ids: this.#tree.siblingsOf(link) });
    }
    return { ...page, data };
  }

  /** Newest first. A regenerated answer takes the place of the run that first gave it, and shows that run's input. */
  async runs({ limit, cursor }: PageQuery): Promise<Page<RunRecord>> {
    const ids = [...new Set([...this.#links.map(({ run_id }) => run_id), this.#activeRunId ?? []].flat())].reverse();
    const onBranch = new Set(this.#links.map(({ id }) => id));
    const turns: { record: RunRecord; lastId: string }[] = [];
    let [bytes, count] = [0, limit];
    for (const id of after(ids, cursor, (each) => each)) {
      await nextTurn();
      const [record] = await this.#deps.feeds.viewEach([id], (feed) => this.#deps.store.feedback.addTo(feed.record()));
      if (!record) continue;
      const newer = turns.at(-1);
      const answerIsOffBranch = !onBranch.has(messageId(id, record.input.length));
      if (newer?.record.input.length === 0 && answerIsOffBranch) {
        newer.record = { ...newer.record, input: record.input, user_message_id: record.user_message_id };
        newer.lastId = id;
      } else if (turns.push({ record, lastId: id }) > count) break;
      bytes += weightOf(record);
      if (bytes > PAGE_BYTES) count = turns.length;
    }
    const page = pageOf(turns, count, ({ lastId }) => lastId);
    return { ...page, data: page.data.map(({ record }) => record) };
  }
}

/** How many of the first messages fit, and at least one. */
function countWithin(links: MessageLink[], maxBytes: number): number {
  let left = maxBytes;
  const over = links.findIndex(({ bytes }) => {
    left -= bytes;
    return left < 0;
  });
  return over < 0 ? links.length : Math.max(over, 1);
}

function after<Item>(items: Item[], cursor: string | undefined, idOf: (item: Item) => string): Item[] {
  const at = cursor === undefined ? -1 : items.findIndex((item) => idOf(item) === cursor);
  if (cursor !== undefined && at === -1)
    throw new Refusal('invalid_request', 'cursor: it is not on this branch. Start from the first page.');
  return items.slice(at + 1);
}

/** The shape of a conversation: which message follows which. */
class Tree {
  readonly #byId = new Map<string, MessageLink>();
  readonly #children = new Map<string | null, string[]>();

  constructor(links: MessageLink[]) {
    for (const link of links) {
      this.#byId.set(link.id, link);
      const siblings = this.#children.get(link.parent_id);
      if (siblings) siblings.push(link.id);
      else this.#children.set(link.parent_id, [link.id]);
    }
  }

  has(id: string): boolean {
    return this.#byId.has(id);
  }

  /** The message itself among them, oldest first. */
  siblingsOf({ parent_id }: Pick<MessageLink, 'parent_id'>): string[] {
    return this.#children.get(parent_id) ?? [];
  }

  /** Where a branch through this message ends, taking the newest way at each fork. */
  leafBelow(id: string): string {
    let leaf = id;
    for (let next: string | undefined = id; next; next = this.#children.get(next)?.at(-1)) leaf = next;
    return leaf;
  }

  /** From the root down to this message. */
  branchTo(id: string | null): MessageLink[] {
    const branch: MessageLink[] = [];
    for (let link = this.#byId.get(id ?? ''); link; link = this.#byId.get(link.parent_id ?? '')) branch.push(link);
    return branch.reverse();
  }
}
