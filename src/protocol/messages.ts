import { z } from 'zod';
import { listOf } from './list-of.ts';

// Unknown keys inside a message are dropped: histories come from other SDKs, which add their own.

const MAX_PARTS = 1000;

const hasPlainBase64 = (url: string) => {
  const [header] = /^data:[^,]*;base64,/i.exec(url) ?? [];
  return header ? /^[A-Za-z0-9+/]*=*$/.test(url.slice(header.length)) : true;
};
const NOT_BASE64 = 'must have plain base64 after its comma, without spaces or line breaks';

const textPart = z.object({ type: z.literal('text'), text: z.string() });

const imagePart = z.object({
  type: z.literal('image_url'),
  image_url: z.object({
    url: z
      .string()
      .regex(/^(https?:\/\/|data:[^,]{0,1000},)/i, 'must be an http(s) address, or a data URL')
      .refine(hasPlainBase64, NOT_BASE64),
    detail: z.enum(['auto', 'low', 'high', 'original']).nullish(),
  }),
});

const filePart = z.object({
  type: z.literal('file'),
  file: z
    .object({
      filename: z.string().nullish(),
      file_data: z
        .string()
        // Another address is taken, and becomes a note: a client that posts its whole history cannot take it back.
        .regex(
          /^(data:[^,]{0,1000},|(?!data:)[a-z][\w+.-]{0,30}:)/i,
          'must be a data URL, as in data:text/csv;base64,…',
        )
        .refine(hasPlainBase64, NOT_BASE64)
        .nullish(),
      file_id: z.string().max(200).nullish().describe('The id of an upload, in place of `file_data`.'),
    })
    .refine((file) => !file.file_data !== !file.file_id, 'needs either file_data or file_id'),
});

/** The address of an attachment that came without anything that can be read. */
export const NO_CONTENT = 'about:invalid';

export const attachmentSchema = z.discriminatedUnion('type', [imagePart, filePart]);

const text = z.union([z.string(), listOf(textPart, MAX_PARTS)]);
const media = z.union([z.string(), listOf(z.discriminatedUnion('type', [textPart, imagePart, filePart]), MAX_PARTS)]);

const toolCall = z.object({
  id: z.string(),
  type: z.literal('function').nullish(),
  function: z.object({ name: z.string(), arguments: z.preprocess((json?: string | null) => json ?? '{}', z.string()) }),
});

/** Reasoning that a provider wants back. Callers can alter it, so a provider checks `data` before use. */
const providerState = z.object({ provider: z.string(), data: z.unknown() });

export const messageSchema = z
  .discriminatedUnion('role', [
    z.object({ role: z.enum(['system', 'developer']), content: text }),
    z.object({ role: z.literal('user'), content: media }),
    z.object({
      role: z.literal('assistant'),
      content: text.nullish(),
      tool_calls: listOf(toolCall, MAX_PARTS).nullish(),
      provider_state: providerState.nullish(),
    }),
    z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: media }),
  ])
  .describe("A message in OpenAI's chat form.");

export type Message = z.infer<typeof messageSchema>;
export type ToolCall = z.infer<typeof toolCall>;
export type ProviderState = z.infer<typeof providerState>;
export type Content = z.infer<typeof media>;
export type Part = Exclude<Content, string>[number];

export type Attachment = Exclude<Part, { type: 'text' }> & {
  /** The server's own, which callers neither set nor see: what a file takes of a prompt, and the forms that it can take. */
  stored?: { tokens: number; isMedia: boolean; hasText: boolean };
};

export const toolCallsOf = (message: Message | undefined): ToolCall[] =>
  (message?.role === 'assistant' && message.tool_calls) || [];

export const attachmentsOf = ({ content }: Message): Attachment[] =>
  Array.isArray(content) ? (content as Part[]).filter((part) => part.type !== 'text') : [];

/** The same message where no part changes. */
export function mapAttachments<Kind extends Message>(message: Kind, change: (part: Attachment) => Part): Kind {
  const { content } = message;
  if (!Array.isArray(content)) return message;
  const changed = content.map((part) => (part.type === 'text' ? part : change(part)));
  return changed.every((part, at) => part === content[at]) ? message : { ...message, content: changed };
}

export function textOf(content: Content | null | undefined): string {
  if (typeof content === 'string') return content;
  return (content ?? []).flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
}

/** What a caller is shown in place of a hidden tool's result. */
export const HIDDEN_RESULT = '[This result is hidden.]';
