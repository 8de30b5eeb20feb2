import { z } from 'zod';
import { tools } from '../servers/tools.js';

/** The same tools with zod schemas, which each peer's documentation uses. */
export const zodTools = tools.map((tool) => ({
  ...tool,
  parameters: z.object(Object.fromEntries(tool.parameters.required.map((name) => [name, z.string()]))),
}));
