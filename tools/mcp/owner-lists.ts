import type { Logger } from 'pino';
import { keepRecent } from '../../src/support/caches.ts';
import { clock } from '../../src/support/clock.ts';
import { messageOf } from '../../src/support/errors.ts';
import { finishesWithin } from '../../src/support/timers.ts';
import { type PerOwner, signInToolName, type Tool, type Who } from '../../src/tools/tool.ts';
import { MAX_OWNER_CONNECTIONS, MAX_RETRY_MS, OWNER_LIST_MS, OWNER_LIST_WAIT_MS } from './limits.ts';
import type { Access } from './oauth/access.ts';
import { AuthFailure, Challenged } from './oauth/credentials.ts';
import type { Grant } from './oauth/owner-grants.ts';
import type { Listing, ToolList } from './tool-list.ts';

/** What this node knows of one owner's list, under one of their sign-ins. */
interface Known {
  grantId: string;
  list: ToolList;
  /** Of the listing that `list` has. 0 while it has none. */
  listedAt: number;
  isDoubted?: boolean;
  failedAt?: number;
  listing?: Promise<void>;
}

/**
 * The tools that a server lists for each owner. A listing is stored, so that every node gives a run the same tools, and
 * a server that is slow or down does not hold up a chat that may never call it.
 */
export class OwnerLists implements PerOwner {
  readonly signInTool: Tool;
  readonly #access: NonNullable<Access['owners']>;
  readonly #listFor: (who: Who) => Promise<Listing | undefined>;
  readonly #newList: () => ToolList;
  readonly #logger: Logger;
  /** The least recently used comes first. */
  readonly #known = new Map<string, Known>();

  constructor(
    access: NonNullable<Access['owners']>,
    listFor: (who: Who) => Promise<Listing | undefined>,
    newList: () => ToolList,
    logger: Logger,
  ) {
    this.#access = access;
    this.#listFor = listFor;
    this.#newList = newList;
    this.#logger = logger;
    const { name } = access.signIns;
    this.signInTool = {
      name: signInToolName(name),
      description: `Has the user sign in to ${name}, after which you get its tools. Call this when you need ${name}.`,
      parameters: { type: 'object', properties: {} },
      policy: { repeatable: true },
      validate: (value) => ({ valid: true, value }),
      execute: (_, context) => access.signIns.during(context, (who) => this.#signIn(who)),
    };
  }

  async of(who: Who): Promise<readonly Tool[] | undefined> {
    const { grants } = this.#access;
    const { owner } = who;
    const grant = await grants.read(owner);
    const canList = grant.opened !== undefined || grants.needNoPerson;
    if (!canList && (grant.tokens || !grant.listedAt)) {
      this.#known.delete(owner);
      return undefined;
    }
    const known = this.#knownOf(owner, grant);
    if (grant.listedAt > known.listedAt) {
      const listed = grants.open<Listing>(owner, 'listing', await grants.store.readListing(grants.keyOf(owner)));
      if (listed) take(known, listed, grant.listedAt);
    }
    const isWanted = !known.listedAt || known.isDoubted;
    const isResting = clock.monotonic() - (known.failedAt ?? -Infinity) < MAX_RETRY_MS;
    if (canList && !isResting && (isWanted || clock.now() - known.listedAt > OWNER_LIST_MS)) {
      const listing = this.#list(who, known).catch(() => {});
      if (isWanted && !(await finishesWithin(listing, OWNER_LIST_WAIT_MS))) rest(known);
    }
    return known.listedAt ? known.list.tools : undefined;
  }

  /** The owner's next run lists again. */
  doubt(owner: string): void {
    const known = this.#known.get(owner);
    if (known) known.isDoubted = true;
  }

  async #signIn(who: Who): Promise<string> {
    const { grants, signIns } = this.#access;
    const grant = await grants.read(who.owner);
    if (!grant.opened && !grants.needNoPerson) {
      // A server that refuses this says where to sign in.
      await this.#listFor(who);
      throw new Challenged({}, undefined);
    }
    await this.#list(who, this.#knownOf(who.owner, grant));
    return `The user is signed in to ${signIns.name}. Nothing else has been done: now call the tool that you need.`;
  }

  #knownOf(owner: string, { grantId }: Grant): Known {
    const had = this.#known.get(owner);
    const known = had?.grantId === grantId ? had : { grantId, list: this.#newList(), listedAt: 0 };
    keepRecent(this.#known, owner, known, MAX_OWNER_CONNECTIONS);
    return known;
  }

  #list(who: Who, known: Known): Promise<void> {
    const { grants } = this.#access;
    const { owner } = who;
    const list = async () => {
      known.isDoubted = false;
      const listed = await this.#listFor(who);
      if (!listed) return;
      const at = Math.max(clock.now(), known.listedAt + 1);
      await grants.store.saveListing(grants.keyOf(owner), known.grantId, grants.seal(owner, 'listing', listed), at);
      take(known, listed, at);
    };
    known.listing ??= list()
      .catch((error) => {
        rest(known);
        if (!(error instanceof AuthFailure))
          this.#logger.warn({ owner, problem: messageOf(error) }, "an owner's MCP tools could not be listed");
        throw error;
      })
      .finally(() => {
        known.listing = undefined;
      });
    return known.listing;
  }
}

function take(known: Known, listed: Listing, at: number): void {
  known.list.update(listed);
  known.listedAt = at;
}

function rest(known: Known): void {
  known.failedAt = clock.monotonic();
}
