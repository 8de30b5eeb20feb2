import { Refusal } from '../protocol/refusal.ts';
import { clock } from '../support/clock.ts';
import { ConfigError } from '../support/errors.ts';
import { type Permit, Semaphore } from '../support/semaphore.ts';
import { matcher, quote, suggestion } from '../support/text.ts';
import { withPolicy } from './policy.ts';
import type { Tool, ToolPolicy, ToolSource } from './tool.ts';

// A server that is slower than this does not hold up the start: its tools come when it is ready.
const START_WAIT_MS = 5000;

export interface Selection {
  names: string[];
  /** Sources that were asked for, and are down. */
  unavailable: string[];
}

interface ToolGroup {
  source?: ToolSource;
  tools: Map<string, Tool>;
}

/** Every tool of this server, with the operator's policy applied. */
export class ToolRegistry {
  readonly sources: readonly ToolSource[];
  readonly #semaphores = new Map<string, Semaphore>();
  readonly #policies: { pattern: string; matches(name: string): boolean; policy: ToolPolicy }[];
  /** By the part of a name before its first dot, so that `shop.*` looks at one group however many tools there are. */
  readonly #groups = new Map<string, ToolGroup>();

  constructor(tools: Tool[], sources: ToolSource[], policies: Record<string, ToolPolicy>) {
    this.sources = sources;
    this.#policies = Object.entries(policies).map(([pattern, policy]) => ({
      pattern,
      matches: matcher(pattern),
      policy,
    }));
    for (const source of sources) {
      if (this.#groups.has(source.name)) throw new ConfigError(`Two tool sources are named ${quote(source.name)}.`);
      this.#groups.set(source.name, { source, tools: new Map() });
    }
    for (const tool of tools) {
      const group: ToolGroup = this.#groups.get(prefixOf(tool.name)) ?? { tools: new Map() };
      if (group.source)
        throw new ConfigError(`The tool ${quote(tool.name)} takes a name of the source ${quote(group.source.name)}.`);
      if (group.tools.has(tool.name)) throw new ConfigError(`Two tools are named ${quote(tool.name)}.`);
      group.tools.set(tool.name, this.#governed(tool));
      this.#groups.set(prefixOf(tool.name), group);
    }
  }

  /** Resolves when every source has had its first try, or the wait is over. */
  async start(waitMs = START_WAIT_MS): Promise<void> {
    const started = this.sources.map(async (source) => {
      const refresh = () => {
        const tools = new Map(source.tools.map((tool) => [tool.name, this.#governed(tool)]));
        this.#groups.set(source.name, { source, tools });
      };
      await source.start(refresh);
      refresh();
    });
    await new Promise<unknown>((resolve, reject) => {
      const timer = clock.after(waitMs, () => resolve(undefined));
      Promise.all(started)
        .then(resolve, reject)
        .finally(() => clock.cancel(timer));
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.sources.map((source) => source.close()));
  }

  /** Also while its source is down: a run's tools stay the same, and a call may find the source back. */
  get(name: string): Tool | undefined {
    return this.#groups.get(prefixOf(name))?.tools.get(name);
  }

  /** A place among the calls of a tool that has a `concurrency`. */
  permitFor({ name, policy: { concurrency } }: Tool): Permit | undefined {
    if (!concurrency) return undefined;
    const semaphore = this.#semaphores.get(name) ?? new Semaphore(concurrency);
    this.#semaphores.set(name, semaphore);
    return semaphore.acquire();
  }

  list(): Tool[] {
    return [...this.#groups.values()].flatMap(({ source, tools }) => (source?.problem ? [] : [...tools.values()]));
  }

  /** The policy patterns that match no tool. */
  idlePolicies(): string[] {
    const tools = this.list();
    return this.#policies
      .filter(({ matches }) => !tools.some(({ name }) => matches(name)))
      .map(({ pattern }) => pattern);
  }

  /** What a request's `tools` stand for. A tool that is not allowed does not exist. */
  select(patterns: readonly string[] = ['*'], allows: (name: string) => boolean = () => true): Selection {
    const names = new Set<string>();
    const unavailable = new Set<string>();
    for (const pattern of patterns) {
      const matches = matcher(pattern);
      let known = pattern === '*';
      for (const { source, tools } of this.#groupsFor(pattern)) {
        const found = (tools.has(pattern) ? [pattern] : [...tools.keys()].filter(matches)).filter(allows);
        // A source that has never been up may have any tool under its name.
        known ||= found.length > 0 || (source !== undefined && tools.size === 0);
        // The tools of a source that is down stay on offer: without them, the prompt would start differently.
        for (const name of found) names.add(name);
        if (source?.problem && (found.length > 0 || tools.size === 0)) unavailable.add(source.name);
      }
      if (!known) {
        const nearest = suggestion(
          pattern,
          this.list()
            .map(({ name }) => name)
            .filter(allows),
        );
        throw new Refusal('unknown_tool', `Unknown tool ${quote(pattern)}.${nearest}`);
      }
    }
    return { names: [...names], unavailable: [...unavailable] };
  }

  #groupsFor(pattern: string): ToolGroup[] {
    const prefix = prefixOf(pattern);
    const star = prefix.indexOf('*');
    if (star === -1) return [this.#groups.get(prefix) ?? []].flat();
    return [...this.#groups].flatMap(([name, group]) => (name.startsWith(prefix.slice(0, star)) ? group : []));
  }

  #governed(tool: Tool): Tool {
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

const prefixOf = (name: string) => name.split('.', 1)[0] ?? name;
