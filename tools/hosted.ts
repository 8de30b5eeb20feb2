import { z } from 'zod';
import type { JsonObject } from '../src/support/json.ts';
import type { Tool } from '../src/tools/tool.ts';

/** By the tool's name, and there by provider: the vendor's own tool object. */
export type HostedToolsConfig = Record<string, Record<string, JsonObject>>;

export const hostedToolsSchema = z.record(
  z.string().regex(/^[A-Za-z_][\w-]{0,63}$/, 'a name has only letters, digits, _ and -'),
  z.record(z.string(), z.record(z.string(), z.unknown())),
);

/** It is in the registry so that requests, agents and roles select it like any other. */
export function hostedTool(name: string, definitions: Record<string, JsonObject>): Tool {
  return {
    name,
    description: `Run by the model's provider: ${Object.keys(definitions).join(', ')}.`,
    parameters: { type: 'object', properties: {} },
    policy: {},
    hosted: new Map(Object.entries(definitions)),
    validate: () => ({ valid: false, problems: ['it is not a function, and only the provider can run it'] }),
    execute() {
      throw new Error('Only the provider can run this tool.');
    },
  };
}
