import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/client';
import type { z } from 'zod';
import type { JsonObject } from '../../src/support/json.ts';

/** A server, as one call sees it. */
export interface Session {
  request<Result>(method: string, params: JsonObject, schema: z.ZodType<Result>): Promise<Result>;
  /** The server may ask questions first. */
  read(uri: string): Promise<Contents[]>;
}

export type Contents = Extract<CallToolResult['content'][number], { type: 'resource' }>['resource'];

/** A tool of our own making, which gives a model a part of the protocol that is no tool. */
export interface AddedTool extends McpTool {
  description: string;
  run(session: Session, args: JsonObject): Promise<CallToolResult>;
}

export const textResult = (text: string): CallToolResult => ({ content: [{ type: 'text', text }] });

export const contentsResult = (contents: Contents[]): CallToolResult => ({
  content: contents.map((resource) => ({ type: 'resource', resource })),
});
