import { forCaller, messageId } from '../log/messages.ts';
import { type Page, type PageQuery, pageOf } from '../protocol/pages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { RunRecord, StoredMessage } from '../protocol/resources.ts';
import type { MessageLink, StoredConversation } from '../store/conversation-store.ts';
import { quote } from '../support/text.ts';
import type { Dependencies } from './runs.ts';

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
    const page = pageOf(
      after(this.#links, cursor, ({ id }) => id),
      limit,
      ({ id }) => id,
    );
    const last = page.data.at(-1);
    const bodies = last ? await this.#deps.store.conversations.messagesUpTo(last.id, page.data.length) : [];
    const data = page.data.flatMap((link, at) =>
      bodies[at] ? { ...forCaller(bodies[at]), ...link, sibling_ids: this.#tree.siblingsOf(link) } : [],
    );
    return { ...page, data };
  }

  /** Newest first. A regenerated answer takes the place of the run that first gave it, and shows that run's input. */
  async runs({ limit, cursor }: PageQuery): Promise<Page<RunRecord>> {
    const ids = [...new Set([...this.#links.map(({ run_id }) => run_id), this.#activeRunId ?? []].flat())].reverse();
    const onBranch = new Set(this.#links.map(({ id }) => id));
    const turns: { record: RunRecord; lastId: string }[] = [];
    for (const id of after(ids, cursor, (each) => each)) {
      const [record] = await this.#deps.feeds.viewEach([id], (feed) => feed.record());
      if (!record) continue;
      const newer = turns.at(-1);
      const answerIsOffBranch = !onBranch.has(messageId(id, record.input.length));
      if (newer?.record.input.length === 0 && answerIsOffBranch) {
        newer.record = { ...newer.record, input: record.input, user_message_id: record.user_message_id };
        newer.lastId = id;
      } else if (turns.push({ record, lastId: id }) > limit) break;
    }
    const page = pageOf(turns, limit, ({ lastId }) => lastId);
    return { ...page, data: page.data.map(({ record }) => record) };
  }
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
  siblingsOf({ parent_id }: MessageLink): string[] {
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
