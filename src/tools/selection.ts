import { fairShare } from '../support/fair-share.ts';
import { cut } from './result.ts';
import { overviewOf } from './search/overview.ts';
import type { Ranking } from './search/ranking.ts';
import type { Tool, ToolSource } from './tool.ts';

/** `find_tools` and `use_tool`. */
const SEARCH_PLACES = 2;
/** Of all the sources together. */
const MAX_INSTRUCTION_CHARS = 32_000;

interface Selected {
  tools: ReadonlyMap<string, Tool>;
  sources: ToolSource[];
  /** A source has not listed its tools yet, and they will be deferred. */
  awaitsDeferred: boolean;
  /** The sources to which the owner has yet to sign in. */
  awaited: string[];
  /** The first pattern that stands for nothing. */
  unknown: string | undefined;
  /** It has these tools, among others. */
  ranking(): Promise<Ranking>;
}

/** Which tools go in the prompt. The others are deferred. */
export interface Division {
  listed: string[];
  /** What the sources of the listed tools say about them. */
  instructions: string[];
  /** What kinds of tool are deferred. Absent where the run needs no search. */
  overview?: string;
  /** How many are deferred only for lack of room. */
  overflow: number;
}

/** The tools that some patterns stand for. Runs share it. */
export class Selection {
  readonly tools: Selected['tools'];
  readonly sources: Selected['sources'];
  readonly awaited: Selected['awaited'];
  readonly unknown: Selected['unknown'];
  readonly ranking: Selected['ranking'];
  readonly hasApprovals: boolean;
  readonly hasHidden: boolean;
  readonly #awaitsDeferred: boolean;
  readonly #divisions = new Map<number, Division>();

  constructor(selected: Selected) {
    this.tools = selected.tools;
    this.sources = selected.sources;
    this.awaited = selected.awaited;
    this.unknown = selected.unknown;
    this.ranking = selected.ranking;
    this.#awaitsDeferred = selected.awaitsDeferred;
    const policies = [...this.tools.values()].map(({ policy }) => policy);
    this.hasApprovals = policies.some(({ approval }) => approval);
    this.hasHidden = policies.some(({ visibility }) => visibility === 'name');
  }

  /** For a prompt that has room for this many tools. Those that cannot be deferred are listed even if they don't fit. */
  divide(room: number): Division {
    const division = this.#divisions.get(room) ?? this.#divide(room);
    this.#divisions.set(room, division);
    return division;
  }

  #divide(room: number): Division {
    const all = [...this.tools.values()];
    const wanted = all.filter((tool) => !isDeferred(tool));
    const searches = wanted.length < all.length || this.#awaitsDeferred;
    const listed =
      wanted.length + (searches ? SEARCH_PLACES : 0) > room ? fitting(wanted, room - SEARCH_PLACES) : wanted;
    const names = new Set(listed.map(({ name }) => name));
    const deferred = [...this.tools.keys()].filter((name) => !names.has(name));
    return {
      listed: [...names],
      instructions: instructionsOf(listed),
      overview: searches || deferred.length > 0 ? overviewOf(familiesOf(deferred)) : undefined,
      overflow: wanted.length - listed.length,
    };
  }
}

/** In a fixed order, and cut to fit together. */
export function instructionsOf(tools: Tool[], maxChars = MAX_INSTRUCTION_CHARS): string[] {
  const texts = [...new Set(tools.flatMap(({ instructions }) => instructions ?? []))].sort();
  const limit = fairShare(
    texts.map(({ length }) => length),
    maxChars,
  );
  return texts.map((text) => cut(text, limit));
}

/** A provider can run only the hosted tools that are in the request. */
export const isDeferred = ({ policy, hosted }: Tool): boolean => policy.deferred === true && !hosted;

/** Whole families, the smallest first: half of an API in the prompt would look like all of it. */
function fitting(tools: Tool[], room: number): Tool[] {
  const mustStay = ({ policy, hosted }: Tool) => policy.deferred === false || hosted;
  const kept = new Set(tools.filter(mustStay).map(({ name }) => name));
  const families = familiesOf(tools.map(({ name }) => name).filter((name) => !kept.has(name)));
  for (const names of [...families.values()].sort((a, b) => a.length - b.length)) {
    if (kept.size + names.length > room) break;
    for (const name of names) kept.add(name);
  }
  return tools.filter(({ name }) => kept.has(name));
}

/** By what comes before the first dot, in a fixed order. Names without a dot are one family. */
function familiesOf(names: string[]): Map<string, string[]> {
  const families = new Map<string, string[]>();
  for (const name of names.toSorted()) {
    const family = name.slice(0, Math.max(0, name.indexOf('.')));
    const members = families.get(family) ?? [];
    members.push(name);
    families.set(family, members);
  }
  return families;
}
