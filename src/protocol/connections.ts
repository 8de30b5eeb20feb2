import { z } from 'zod';

export const connectionSchema = z
  .object({
    name: z.string().describe("The MCP server's name, and the prefix of its tools."),
    connected: z.boolean(),
    scope: z.string().optional().describe('What you have granted.'),
    problem: z.string().optional().describe('Why an earlier sign-in no longer counts.'),
  })
  .describe('An MCP server to which each owner signs in, and whether you have.');

export const signInSchema = z.object({
  url: z.string().describe('The address to open in a browser.'),
  expires_at: z.iso.datetime(),
});

export const finishSignInSchema = z.strictObject({
  url: z.string().trim().max(16_384).describe('The address that the browser was sent back to, with its whole query.'),
});

export type Connection = z.output<typeof connectionSchema>;
export type SignIn = z.output<typeof signInSchema>;
