import type { Tool as McpTool, ServerCapabilities } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { z } from 'zod';
import { describeIssues } from '../../src/protocol/problems.ts';
import { isObject, type JsonObject, nestsTooDeep, valueAt } from '../../src/support/json.ts';
import { keepingLongIntegers } from '../../src/tools/long-integers.ts';
import { cut } from '../../src/tools/result.ts';
import { lenientCheck } from '../../src/tools/schema/check.ts';
import { logUnchecked } from '../../src/tools/schema/log.ts';
import { mendParameters } from '../../src/tools/schema/parameters.ts';
import type { CallContext, Tool } from '../../src/tools/tool.ts';
import { toolNameSchema } from '../config.ts';
import { problemWithHeaderMarks } from './header-marks.ts';
import { MAX_INSTRUCTION_CHARS } from './limits.ts';
import { RESOURCE_TOOLS } from './resources.ts';
import type { AddedTool } from './session.ts';
import { SKILL_TOOLS, SKILLS_EXTENSION } from './skills.ts';

export type CallTool = (tool: McpTool | AddedTool, args: JsonObject, context: CallContext) => Promise<unknown>;

/** What a server offers. It is plain JSON. */
export interface Listing {
  tools: unknown[];
  /** The names of the tools that we add to them. */
  added: string[];
  instructions?: string;
  /** The arguments that a schema marks are sent as HTTP headers too. */
  sendsHeaders: boolean;
}

const ADDED_TOOLS = [...RESOURCE_TOOLS, ...SKILL_TOOLS];

export const addedToolsFor = ({ resources, extensions }: ServerCapabilities): string[] =>
  [...(resources ? RESOURCE_TOOLS : []), ...(extensions?.[SKILLS_EXTENSION] ? SKILL_TOOLS : [])].map(
    ({ name }) => name,
  );

// Annotations are the server's word only, so none is read. Nor is `outputSchema`: by then the tool has had its effect.
const listedSchema = z.object({
  name: toolNameSchema,
  description: z.string().nullish(),
  inputSchema: z.preprocess((schema) => schema ?? {}, z.looseObject({ type: z.unknown().default('object') })),
  execution: z
    .object({ taskSupport: z.unknown().optional() })
    .refine(({ taskSupport }) => taskSupport !== 'required', 'it runs only as an MCP task')
    .nullish(),
});

/** A server's tools. One that is listed again unchanged stays the same object, with its compiled schema. */
export class ToolList {
  tools: readonly Tool[] = [];
  #byListing = new Map<string, Tool | undefined>();
  #instructions: string | undefined;
  readonly #prefix: string;
  readonly #call: CallTool;
  readonly #logger: Logger;

  constructor(prefix: string, call: CallTool, logger: Logger) {
    this.#prefix = prefix;
    this.#call = call;
    this.#logger = logger;
  }

  /** Says whether anything changed. */
  update({ tools: listed, added, instructions, sendsHeaders }: Listing): boolean {
    const worded = instructions?.trim()
      ? `The MCP server "${this.#prefix}" says this about its tools:\n${cut(instructions.trim().toWellFormed(), MAX_INSTRUCTION_CHARS)}`
      : undefined;
    const known = worded === this.#instructions ? this.#byListing : new Map<string, undefined>();
    this.#instructions = worded;
    const entries = [...listed, ...ADDED_TOOLS.filter(({ name }) => added.includes(name))].map((listing) => {
      const json = JSON.stringify(listing);
      return [json, known.has(json) ? known.get(json) : this.#toolOf(listing, json, sendsHeaders)] as const;
    });
    this.#byListing = new Map(entries);
    const tools = [...this.#byListing.values()].filter((tool) => tool !== undefined);
    const changed = tools.length !== this.tools.length || entries.some(([json]) => !known.has(json));
    if (changed) this.tools = tools;
    return changed;
  }

  #toolOf(listing: unknown, json: string, sendsHeaders: boolean): Tool | undefined {
    if (isForAppsOnly(listing)) return undefined;
    const name = `${this.#prefix}.${isObject(listing) ? listing.name : '?'}`;
    const { data, error } = listedSchema.safeParse(listing);
    const problem = error ? describeIssues(error.issues).join('; ') : problemWith(data.inputSchema, json, sendsHeaders);
    if (!data || problem) {
      this.#logger.warn({ tool: name, problem }, 'MCP tool left out');
      return undefined;
    }
    const { schema, dropped, uncallable } = mendParameters(data.inputSchema, { isLenient: true });
    if (uncallable) {
      this.#logger.warn({ tool: name, problem: uncallable }, 'MCP tool left out');
      return undefined;
    }
    logUnchecked(this.#logger, name, dropped);
    const inputSchema = { ...data.inputSchema, type: 'object' as const };
    const added = ADDED_TOOLS.find((tool) => tool === listing);
    return {
      name,
      description: data.description ?? '',
      parameters: withLabelsOf(data.inputSchema, schema),
      instructions: this.#instructions,
      policy: added ? { repeatable: true } : {},
      validate: keepingLongIntegers(lenientCheck(name, schema, this.#logger)),
      execute: (args, context) => this.#call(added ?? { name: data.name, inputSchema }, args as JsonObject, context),
    };
  }
}

function problemWith(schema: JsonObject, json: string, sendsHeaders: boolean): string | undefined {
  if (nestsTooDeep(json)) return 'its schema nests too deep';
  return sendsHeaders ? problemWithHeaderMarks(schema) : undefined;
}

/** The protocol has clients pass a 2020-12 schema on whole. Mending drops its labels, since no check needs them. */
function withLabelsOf({ $schema, $defs: listed }: JsonObject, mended: JsonObject): JsonObject {
  if (!String($schema).includes('/draft/2020-12/')) return mended;
  const definitions = Object.entries(mended.$defs ?? {}).map(([name, definition]) => {
    const $anchor = valueAt(listed, [name, '$anchor']);
    return [name, typeof $anchor === 'string' && isObject(definition) ? { $anchor, ...definition } : definition];
  });
  return { $schema, ...mended, ...(definitions.length > 0 && { $defs: Object.fromEntries(definitions) }) };
}

/** Such a tool is for the buttons of an MCP App's page. */
function isForAppsOnly(listing: unknown): boolean {
  const visibility = valueAt(listing, ['_meta', 'ui', 'visibility']);
  return Array.isArray(visibility) && !visibility.includes('model');
}
