import { ConfigError } from '../support/errors.ts';
import { type Permit, Semaphore } from '../support/semaphore.ts';
import { matcher, quote } from '../support/text.ts';
import { finishesWithin } from '../support/timers.ts';
import { OwnersTools, type Shared } from './owners-tools.ts';
import { withPolicy } from './policy.ts';
import type { Tool, ToolPolicy, ToolSource, Who } from './tool.ts';
import { prefixOf, type ToolGroup, ToolSet } from './tool-set.ts';

// A server that is slower than this does not hold up the start: its tools come when it is ready.
const START_WAIT_MS = 5000;

/** Every tool of this server, with the operator's policy applied. */
export class ToolRegistry implements Shared {
  readonly sources: readonly ToolSource[];
  /** Called when a source has listed its tools. */
  onChange = () => {};
  readonly #semaphores = new Map<string, Semaphore>();
  readonly #policies: { pattern: string; matches(name: string): boolean; policy: ToolPolicy }[];
  readonly #groups = new Map<string, ToolGroup>();
  readonly #ownersGroups = new WeakMap<readonly Tool[], ToolGroup>();
  /** Replaced whenever a source's tools change. */
  #current: ToolSet;

  constructor(tools: Tool[], sources: ToolSource[], policies: Record<string, ToolPolicy>) {
    this.sources = sources;
    this.#policies = Object.entries(policies).map(([pattern, policy]) => ({
      pattern,
      matches: matcher(pattern),
      policy,
    }));
    for (const source of sources) {
      if (this.#groups.has(source.name)) throw new ConfigError(`Two tool sources are named ${quote(source.name)}.`);
      this.#groups.set(source.name, this.#sharedGroupOf(source, []));
    }
    const own = new Map<string, Map<string, Tool>>();
    for (const tool of tools) {
      const prefix = prefixOf(tool.name);
      if (this.#groups.get(prefix)?.source)
        throw new ConfigError(`The tool ${quote(tool.name)} takes a name of the source ${quote(prefix)}.`);
      const group = own.get(prefix) ?? new Map<string, Tool>();
      if (group.has(tool.name)) throw new ConfigError(`Two tools are named ${quote(tool.name)}.`);
      own.set(prefix, group.set(tool.name, this.governed(tool)));
      this.#groups.set(prefix, { tools: group });
    }
    this.#current = new ToolSet(new Map(this.#groups));
  }

  /** Resolves when every source has had its first try, or the wait is over. */
  async start(waitMs = START_WAIT_MS): Promise<void> {
    const started = this.sources.map(async (source) => {
      const refresh = () => {
        this.#groups.set(source.name, this.#sharedGroupOf(source, source.tools));
        this.#current = new ToolSet(new Map(this.#groups));
        this.onChange();
      };
      await source.start(refresh);
      refresh();
    });
    await finishesWithin(Promise.all(started), waitMs);
  }

  async close(): Promise<void> {
    await Promise.all(this.sources.map((source) => source.close()));
  }

  /** Also while its source is down: a run's tools stay the same, and a call may find the source back. */
  get(name: string): Tool | undefined {
    return this.#current.get(name);
  }

  /** A place among the calls of a tool that has a `concurrency`. */
  permitFor({ name, policy: { concurrency } }: Tool): Permit | undefined {
    if (!concurrency) return undefined;
    const semaphore = this.#semaphores.get(name) ?? new Semaphore(concurrency);
    this.#semaphores.set(name, semaphore);
    return semaphore.acquire();
  }

  list(): Tool[] {
    return this.#current.list();
  }

  /** Without `who`, the tools of someone who has signed in nowhere. */
  of(who?: Who): OwnersTools {
    return new OwnersTools(this, who && { owner: who.owner, claims: who.claims });
  }

  get current(): ToolSet {
    return this.#current;
  }

  ownersGroupOf(source: ToolSource, tools: readonly Tool[]): ToolGroup {
    const group = this.#ownersGroups.get(tools) ?? this.#groupOf(source, tools);
    this.#ownersGroups.set(tools, group);
    return group;
  }

  /** A sign-in is no call of the source's, so of its policy only `deferred` applies. */
  #sharedGroupOf(source: ToolSource, tools: readonly Tool[]): ToolGroup {
    const group = this.#groupOf(source, tools);
    const tool = source.perOwner?.signInTool;
    return { ...group, signInTool: tool && { ...tool, policy: { ...tool.policy, deferred: group.defersAll } } };
  }

  /** What a source has listed, under the operator's policy. */
  #groupOf(source: ToolSource, tools: readonly Tool[]): ToolGroup {
    const deferred = this.#policies.findLast(
      ({ matches, policy }) => policy.deferred !== undefined && matches(`${source.name}.*`),
    )?.policy.deferred;
    return { source, tools: new Map(tools.map((tool) => [tool.name, this.governed(tool)])), defersAll: deferred };
  }

  governed(tool: Tool): Tool {
    const governed = withPolicy(
      tool,
      this.#policies
        .filter(({ matches }) => matches(tool.name))
        .map(({ pattern, policy }) => ({ policy, exact: pattern === tool.name })),
    );
    if (tool.hosted && (governed.policy.approval || governed.policy.visibility === 'name')) {
      throw new ConfigError(
        `toolPolicy: the provider runs ${quote(tool.name)} itself, so it can be neither approved nor hidden. Give it a later policy with approval: false and visibility: "full".`,
      );
    }
    return governed;
  }
}
