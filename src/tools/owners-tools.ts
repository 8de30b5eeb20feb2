import type { Permit } from '../support/semaphore.ts';
import type { Selection } from './selection.ts';
import type { Tool, ToolSource, Who } from './tool.ts';
import { mayMatchUnder, prefixOf, type ToolGroup, type ToolScope, type ToolSet } from './tool-set.ts';

/** What an owner's tools are made from. */
export interface Shared {
  readonly sources: readonly ToolSource[];
  /** What those see who have not signed in anywhere. */
  readonly current: ToolSet;
  ownersGroupOf(source: ToolSource, tools: readonly Tool[]): ToolGroup;
  governed(tool: Tool): Tool;
  permitFor(tool: Tool): Permit | undefined;
}

/** The server's tools as one owner has them: where they have signed in to a source, its list for them. */
export class OwnersTools {
  readonly #shared: Shared;
  readonly #who: Who | undefined;
  #groups: ToolGroup[] = [];

  constructor(shared: Shared, who?: Who) {
    this.#shared = shared;
    this.#who = who;
  }

  of({ owner, claims }: Who): OwnersTools {
    return new OwnersTools(this.#shared, { owner, claims });
  }

  /** Asks the sources that have tools in this scope. It costs nothing where none of them has owners sign in. */
  async load(scope: ToolScope): Promise<this> {
    const who = this.#who;
    const groups = this.#shared.sources.flatMap((source) =>
      who && source.perOwner && mayMatchUnder(source.name, scope)
        ? source.perOwner.of(who).then((tools) => (tools ? this.#shared.ownersGroupOf(source, tools) : []))
        : [],
    );
    this.#groups = (await Promise.all(groups)).flat();
    return this;
  }

  /** Also while its source is down: a run's tools stay the same, and a call may find the source back. */
  get(name: string): Tool | undefined {
    return this.#set().get(name);
  }

  list(): Tool[] {
    return this.#set().list();
  }

  select(scope: ToolScope): Selection {
    return this.#set().select(scope);
  }

  /** For a tool that a run has apart from the registry's. */
  governed(tool: Tool): Tool {
    return this.#shared.governed(tool);
  }

  /** Whether its source lists tools for each owner apart. */
  isPerOwner(name: string): boolean {
    return this.#shared.sources.some((source) => source.perOwner && source.name === prefixOf(name));
  }

  permitFor(tool: Tool): Permit | undefined {
    return this.#shared.permitFor(tool);
  }

  /** The first pattern that stands for no tool that any owner could have. */
  unknownToAll(patterns: string[]): string | undefined {
    return this.#shared.current.select([patterns]).unknown;
  }

  /**
   * For a name that may be a tool's once the owner has signed in: what waits for that under its name. The tool that
   * does so for all of them is also found afterwards, since a call of it may be open.
   */
  standInFor(name: string): Tool | undefined {
    const prefix = prefixOf(name);
    const signInTool = this.#shared.sources.find((source) => source.name === prefix)?.perOwner?.signInTool;
    if (!signInTool || name === signInTool.name) return signInTool;
    if (name === prefix || this.#set().signInToolOf(prefix) === undefined) return undefined;
    const { visibility } = this.#shared.governed({ ...signInTool, name }).policy;
    return { ...signInTool, name, policy: { ...signInTool.policy, visibility } };
  }

  #set(): ToolSet {
    return this.#groups.reduce((set, group) => set.with(group), this.#shared.current);
  }
}
