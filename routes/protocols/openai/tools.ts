import { z } from 'zod';
import type { ClientTool } from '../../../src/protocol/chat-request.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import { quote } from '../../../src/support/text.ts';

// A `custom` tool takes free text. Few models have such tools, so every model is given a function with one argument.

export interface CustomTool {
  name: string;
  description?: string | null;
  grammar?: { syntax: string; definition: string } | null;
}

export function functionFor({ name, description, grammar }: CustomTool): ClientTool {
  const rule = grammar ? ` It must follow this ${grammar.syntax} grammar:\n${grammar.definition}` : '';
  const input = {
    type: 'string',
    description: `The tool's whole input, as plain text.${rule}`,
    ...(grammar?.syntax === 'regex' && { pattern: `^(?:${grammar.definition})$` }),
  };
  const parameters = { type: 'object', properties: { input }, required: ['input'], additionalProperties: false };
  return { type: 'function', function: { name, description, parameters } };
}

export const argumentsFor = (input: string): string => JSON.stringify({ input });

/** The text of a custom tool's call. Arguments that a model has not finished, or got wrong, are given as they are. */
export function inputIn(json: string): string {
  try {
    return z.object({ input: z.string() }).parse(JSON.parse(json)).input;
  } catch {
    return json;
  }
}

/** The tools that a `tool_choice` of `allowed_tools` leaves. */
export function allowedAmong(tools: ClientTool[], names: string[]): ClientTool[] {
  const declared = new Set(tools.map((tool) => tool.function.name));
  const unknown = names.find((name) => !declared.has(name));
  if (unknown !== undefined)
    throw new Refusal('unknown_tool', `tool_choice allows ${quote(unknown)}, which is not among the tools.`, {
      field: 'tool_choice',
    });
  return tools.filter((tool) => names.includes(tool.function.name));
}
