import type { JsonObject } from '../../support/json.ts';
import { head, quote } from '../../support/text.ts';
import { cut } from '../result.ts';
import { targetOf } from '../schema/references.ts';
import { instructionsOf, type Selection } from '../selection.ts';
import type { Tool } from '../tool.ts';
import type { ToolScope } from '../tool-set.ts';
import { abridge } from './abridge.ts';

export const SEARCH_TOOLS = { find: 'find_tools', use: 'use_tool' };

/** The best matches are described, and the next are only named. */
const DESCRIBED = 5;
const MATCHES = 15;
/** What is shown of a schema: of the best match, of the others, and of a part that is asked for by its pointer. */
const SCHEMA_CHARS = { best: 6000, other: 2000, part: 16_000 };
/** The same of a description: in a list of matches, and where its tool is asked for alone. */
const DESCRIPTION_CHARS = { listed: 1100, alone: 6000 };
/** For a schema whose outermost object is itself too long. */
const MAX_PART_CHARS = 24_000;
/** Of the matches' sources together. */
const MAX_INSTRUCTION_CHARS = 10_000;
const MAX_QUERY_CHARS = 500;
/** Where nothing matches, and there are no more tools than this, the model is given their names. */
const FEW_TOOLS = 40;

/** How a run reaches its deferred tools: those in `scope` that are not in its prompt. It is part of the stored format. */
export interface ToolSearch {
  scope: ToolScope;
  /** The names of the two tools, which give way to any other tool that has them. */
  find: string;
  use: string;
  /** What kinds of tool there are to find. */
  overview: string;
  /** Why tools are deferred that no policy defers. */
  notice?: string;
}

/** The tools that a run can find. */
export class DeferredTools {
  readonly #select: () => Selection;
  readonly #listed: readonly string[];

  constructor(select: () => Selection, listed: readonly string[]) {
    this.#select = select;
    this.#listed = listed;
  }

  get(name: string): Tool | undefined {
    return this.#among(this.#select(), name);
  }

  names(): string[] {
    const listed = new Set(this.#listed);
    return [...this.#select().tools.values()].flatMap(({ name, hosted }) => (hosted || listed.has(name) ? [] : name));
  }

  /** The best first. */
  async search(query: string): Promise<Tool[]> {
    const selection = this.#select();
    const named = this.#among(selection, query);
    const found = new Set(named && [named]);
    for (const { name, description } of (await selection.ranking()).search(query)) {
      const tool = this.#among(selection, name);
      // The index may also have another owner's tool of that name.
      if (tool?.description === description && found.add(tool).size === MATCHES) break;
    }
    return [...found];
  }

  /** What the sources of these tools say about them, where the prompt does not have that for a listed tool. */
  instructionsFor(found: Tool[]): string[] {
    const { tools } = this.#select();
    const given = new Set(this.#listed.map((name) => tools.get(name)?.instructions));
    const untold = found.filter(({ instructions }) => !given.has(instructions));
    return instructionsOf(untold, MAX_INSTRUCTION_CHARS);
  }

  #among({ tools }: Selection, name: string): Tool | undefined {
    const tool = tools.get(name);
    return tool && !tool.hosted && !this.#listed.includes(name) ? tool : undefined;
  }
}

const FIND_PARAMETERS = {
  type: 'object',
  properties: {
    query: { type: 'string', description: 'What you want to do, in a few words, such as "create invoice"' },
  },
  required: ['query'],
};

export function findTools(search: ToolSearch, deferred: DeferredTools): Tool {
  return {
    name: search.find,
    description: `Searches for more tools than are listed here. It gives the best matches with their parameters, to be called through ${search.use}. Search before you say that something cannot be done, once for each thing that you need.`,
    parameters: FIND_PARAMETERS,
    policy: { repeatable: true },
    validate: ({ query }) =>
      typeof query === 'string'
        ? { valid: true, value: { query } }
        : { valid: false, problems: ['query must be a string'] },
    execute: (args) => answerTo((args as { query: string }).query, search, deferred),
  };
}

const useParameters = (args: JsonObject) => ({
  type: 'object',
  properties: { name: { type: 'string', description: "The tool's exact name" }, arguments: args },
  required: ['name', 'arguments'],
});
const USE_PARAMETERS = useParameters({
  type: 'object',
  description: "The arguments, as the tool's parameters describe them",
  additionalProperties: true,
});
const CLOSED_USE_PARAMETERS = useParameters({
  type: 'string',
  description: "The JSON text of an object with the arguments, as the tool's parameters describe them",
});

/** The loop turns its calls into calls of the tools that they name. So this one only ever gets a call that names none. */
export function useTool({ find, use }: ToolSearch): Tool {
  const problem = `give one JSON object, whose "name" is that of a tool from ${find}, or of the one that you were told to call`;
  return {
    name: use,
    description: `Calls a tool that ${find} has found.`,
    parameters: USE_PARAMETERS,
    closedParameters: CLOSED_USE_PARAMETERS,
    policy: {},
    validate: () => ({ valid: false, problems: [problem] }),
    execute() {
      throw new Error('This call names no tool.');
    },
  };
}

async function answerTo(written: string, search: ToolSearch, deferred: DeferredTools): Promise<string> {
  const query = head(written.trim(), MAX_QUERY_CHARS);
  const at = query.indexOf('#');
  const asked = at > 0 ? deferred.get(query.slice(0, at).trim()) : undefined;
  if (asked) return partOf(asked, query.slice(at), search);
  const found = await deferred.search(query);
  const others = found.slice(DESCRIBED).map(({ name }) => name);
  const more =
    others.length > 0 ? `\nWeaker matches, whose names you can give to ${search.find}: ${others.join(', ')}` : '';
  const best = found.slice(0, DESCRIBED);
  if (best.length > 0) return [describeTools(best, search) + more, ...deferred.instructionsFor(best)].join('\n\n');
  const names = deferred.names();
  const offer = names.length > FEW_TOOLS ? `They are about: ${search.overview}` : `There are: ${names.join(', ')}`;
  return names.length === 0
    ? 'There are no tools to be found just now.'
    : `No tool matches ${quote(query)}. Try other words, in the language of the tools' names. ${offer}.`;
}

/** One line of JSON for each tool, and how to go on. */
export function describeTools(tools: Tool[], search: ToolSearch): string {
  let areWhole = true;
  const lines = tools.map(({ name, description, parameters }, rank) => {
    const room = rank === 0 ? SCHEMA_CHARS.best : SCHEMA_CHARS.other;
    const abridged = abridge(parameters, '#', room);
    const fits = JSON.stringify(abridged.schema).length <= room;
    areWhole &&= abridged.isWhole && fits;
    return JSON.stringify({
      name,
      description: head(description, DESCRIPTION_CHARS.listed),
      parameters: fits ? abridged.schema : { type: 'object', more: '#' },
    });
  });
  const howToCall = `To call a tool, give ${search.use} its name and arguments.`;
  return [...lines, howToCall, ...(areWhole ? [] : [howToReadOn(search)])].join('\n');
}

function partOf({ name, description, parameters }: Tool, pointer: string, search: ToolSearch): string {
  if (targetOf(parameters, pointer) === undefined)
    throw new Error(`The parameters of ${name} have nothing at ${quote(pointer)}.`);
  const { schema, isWhole } = abridge(parameters, pointer, SCHEMA_CHARS.part);
  const part =
    pointer === '#'
      ? { name, description: head(description, DESCRIPTION_CHARS.alone), parameters: schema }
      : { name, [pointer]: schema };
  return [cut(JSON.stringify(part), MAX_PART_CHARS), ...(isWhole ? [] : [howToReadOn(search)])].join('\n');
}

const howToReadOn = ({ find }: ToolSearch) =>
  `Parts with "more" are left out. To read one, call ${find} with the tool's name followed by that pointer, as in NAME#/properties/body.`;
