import { keepRecent } from '../support/caches.ts';
import { anyOf, matcher } from '../support/text.ts';
import type { Ranking } from './search/ranking.ts';
import { ToolIndex } from './search/tool-index.ts';
import { Selection } from './selection.ts';
import type { Tool, ToolSource } from './tool.ts';

const MAX_KEPT_SELECTIONS = 100;

/** Lists of patterns, such as a request's, its agent's and its roles'. A tool is in scope if it matches one of each list. */
export type ToolScope = string[][];

export function inScope(scope: ToolScope): (name: string) => boolean {
  const lists = scope.map(anyOf);
  return (name) => lists.every((matches) => matches(name));
}

/** The tools whose names are the same up to the first dot. */
export interface ToolGroup {
  source?: ToolSource;
  tools: ReadonlyMap<string, Tool>;
  /** A policy defers whatever its source may come to list. */
  defersAll?: boolean;
  /** Its source may have more for an owner who has signed in. This stands in for those. */
  signInTool?: Tool;
}

export const prefixOf = (name: string): string => name.split('.', 1)[0] ?? name;

function mayMatch(pattern: string, prefix: string): boolean {
  const [start = '', ...later] = prefixOf(pattern).split('*');
  return later.length > 0 ? prefix.startsWith(start) : prefix === start;
}

/** Whether a tool of this source could be in scope, whatever its tools turn out to be called. */
export const mayMatchUnder = (source: string, scope: ToolScope): boolean =>
  scope.every((patterns) => patterns.some((pattern) => mayMatch(pattern, source)));

/** The tools as they are at one moment. It never changes, so a selection is worked out once, however many tools it has. */
export class ToolSet {
  /** By prefix, so that `shop.*` looks at one group however many tools there are. */
  readonly #groups: ReadonlyMap<string, ToolGroup>;
  readonly #index: ToolIndex;
  /** The least recently used comes first. */
  readonly #selections = new Map<string, Selection>();
  readonly #variants = new WeakMap<ToolGroup, ToolSet>();
  #indexed: Promise<Ranking> | undefined;

  /** Sets that have most of their tools in common can share an index. */
  constructor(groups: ReadonlyMap<string, ToolGroup>, index = new ToolIndex()) {
    this.#groups = groups;
    this.#index = index;
  }

  get(name: string): Tool | undefined {
    return this.#groups.get(prefixOf(name))?.tools.get(name);
  }

  signInToolOf(source: string): Tool | undefined {
    return this.#groups.get(source)?.signInTool;
  }

  /** With one source's tools as an owner has them. It is kept for as long as that group is. */
  with(group: ToolGroup): ToolSet {
    const variant =
      this.#variants.get(group) ?? new ToolSet(new Map(this.#groups).set(group.source?.name ?? '', group), this.#index);
    this.#variants.set(group, variant);
    return variant;
  }

  /** Without the tools of sources that are down. */
  list(): Tool[] {
    return [...this.#groups.values()].flatMap(({ source, tools, signInTool }) => {
      if (source?.problem) return [];
      return tools.size === 0 && signInTool ? [signInTool] : [...tools.values()];
    });
  }

  select(scope: ToolScope): Selection {
    const key = JSON.stringify(scope);
    const selection = this.#selections.get(key) ?? this.#select(scope);
    keepRecent(this.#selections, key, selection, MAX_KEPT_SELECTIONS);
    return selection;
  }

  #select([patterns = ['*'], ...limits]: ToolScope): Selection {
    const allows = inScope(limits);
    const selected = new Map<string, Tool>();
    const groups = new Set<ToolGroup>();
    let unknown: string | undefined;
    for (const pattern of patterns) {
      const matches = matcher(pattern);
      let known = pattern === '*';
      for (const group of this.#groupsFor(pattern)) {
        const { source, tools, signInTool } = group;
        const exact = tools.get(pattern);
        // The tools of a source that is down stay on offer: without them, the prompt would start differently.
        const found = (exact ? [exact] : [...tools.values()]).filter(({ name }) => matches(name) && allows(name));
        if (found.length === 0 && source && signInTool && mayMatchUnder(source.name, limits)) found.push(signInTool);
        // A source that has never been up may have any tool under its name.
        if (found.length === 0 && !(source && tools.size === 0)) continue;
        known = true;
        if (source) groups.add(group);
        for (const tool of found) if (!tool.isUncallable) selected.set(tool.name, tool);
      }
      if (!known) unknown ??= pattern;
    }
    return new Selection({
      tools: selected,
      sources: [...groups].flatMap(({ source }) => source ?? []),
      awaitsDeferred: [...groups].some(
        ({ source, tools, defersAll }) => defersAll && tools.size === 0 && allows(`${source?.name}.*`),
      ),
      awaited: [...groups].flatMap(({ source, signInTool }) => (source && signInTool ? source.name : [])),
      unknown,
      ranking: () => this.#indexAll(),
    });
  }

  /** All of them, so that a ranking does not depend on who has searched before. */
  #indexAll(): Promise<Ranking> {
    this.#indexed ??= this.#index.add(
      [...this.#groups.values()].flatMap(({ tools, signInTool }) => [
        ...tools.values(),
        ...(signInTool ? [signInTool] : []),
      ]),
    );
    return this.#indexed;
  }

  #groupsFor(pattern: string): ToolGroup[] {
    const prefix = prefixOf(pattern);
    if (!prefix.includes('*')) return [this.#groups.get(prefix) ?? []].flat();
    return [...this.#groups].flatMap(([name, group]) => (mayMatch(pattern, name) ? group : []));
  }
}
