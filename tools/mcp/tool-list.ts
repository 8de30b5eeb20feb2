import type { Tool as McpTool } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { z } from 'zod';
import { describeIssues } from '../../src/protocol/problems.ts';
import { messageOf } from '../../src/support/errors.ts';
import { isObject, type JsonObject, nestsTooDeep } from '../../src/support/json.ts';
import { compileSchema } from '../../src/tools/json-schema.ts';
import { keepingLongIntegers } from '../../src/tools/long-integers.ts';
import type { Tool, ToolContext, Validation } from '../../src/tools/tool.ts';
import { toolNameSchema } from '../config.ts';

export type CallTool = (tool: McpTool, args: JsonObject, context: ToolContext) => Promise<unknown>;

// Annotations are the server's word only, so none is read. Nor is `outputSchema`: by then the tool has had its effect.
const listedSchema = z.object({
  name: toolNameSchema,
  description: z.string().nullish(),
  inputSchema: z.looseObject({ type: z.literal('object').default('object') }).prefault({}),
  execution: z
    .object({ taskSupport: z.unknown().optional() })
    .refine(({ taskSupport }) => taskSupport !== 'required', 'it runs only as an MCP task')
    .nullish(),
});

/** A server's tools. One that is listed again unchanged stays the same object, with its compiled schema. */
export class ToolList {
  tools: readonly Tool[] = [];
  #byListing = new Map<string, Tool | undefined>();
  readonly #prefix: string;
  readonly #call: CallTool;
  readonly #logger: Logger;

  constructor(prefix: string, call: CallTool, logger: Logger) {
    this.#prefix = prefix;
    this.#call = call;
    this.#logger = logger;
  }

  /** Says whether anything changed. */
  update(listed: unknown[]): boolean {
    const known = this.#byListing;
    const entries = listed.map((listing) => {
      const json = JSON.stringify(listing);
      return [json, known.has(json) ? known.get(json) : this.#toolOf(listing, json)] as const;
    });
    this.#byListing = new Map(entries);
    const tools = [...this.#byListing.values()].filter((tool) => tool !== undefined);
    const changed = tools.length !== this.tools.length || entries.some(([json]) => !known.has(json));
    if (changed) this.tools = tools;
    return changed;
  }

  #toolOf(listing: unknown, json: string): Tool | undefined {
    const name = `${this.#prefix}.${isObject(listing) ? listing.name : '?'}`;
    const { data, error } = listedSchema.safeParse(listing);
    if (!data || nestsTooDeep(json)) {
      const problem = error ? describeIssues(error.issues).join('; ') : 'its schema nests too deep';
      this.#logger.warn({ tool: name, problem }, 'MCP tool left out');
      return undefined;
    }
    const { inputSchema } = data;
    let check: ((args: unknown) => Validation) | undefined;
    return {
      name,
      description: data.description ?? '',
      parameters: inputSchema,
      policy: {},
      validate: keepingLongIntegers((args) => {
        check ??= this.#compile(name, inputSchema);
        return check(args);
      }),
      execute: (args, context) => this.#call({ name: data.name, inputSchema }, args as JsonObject, context),
    };
  }

  #compile(tool: string, schema: JsonObject): (args: unknown) => Validation {
    try {
      return compileSchema(schema);
    } catch (error) {
      const problem = messageOf(error);
      this.#logger.warn({ tool, problem }, 'MCP tool has a broken schema');
      return () => ({ valid: false, problems: [`no arguments can pass, as the tool's schema is broken: ${problem}`] });
    }
  }
}
