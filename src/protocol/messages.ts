import { z } from 'zod';
import { listOf } from './list-of.ts';

// Unknown keys inside a message are dropped: histories come from other SDKs, which add their own.

const MAX_PARTS = 1000;

const isBase64 = (url: string) => !/^data:/i.test(url) || /^[A-Za-z0-9+/]+=*$/.test(url.slice(url.indexOf(',') + 1));
const NOT_BASE64 = 'must have plain base64 after its comma, without spaces or line breaks';

const textPart = z.object({ type: z.literal('text'), text: z.string() });

const imagePart = z.object({
  type: z.literal('image_url'),
  image_url: z.object({
    url: z
      .string()
      .regex(
        /^(https?:\/\/|data:image\/(png|jpe?g|gif|webp);base64,)/i,
        'must be an http(s) address, or a base64 data URL of a PNG, JPEG, GIF or WebP image',
      )
      .refine(isBase64, NOT_BASE64),
    detail: z.enum(['auto', 'low', 'high']).nullish(),
  }),
});

const filePart = z.object({
  type: z.literal('file'),
  file: z.object({
    filename: z.string().nullish(),
    file_data: z
      .string()
      .regex(/^data:application\/pdf;base64,/i, 'must start with data:application/pdf;base64,')
      .refine(isBase64, NOT_BASE64),
  }),
});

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

export function textOf(content: Content | null | undefined): string {
  if (typeof content === 'string') return content;
  return (content ?? []).flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
}

/** What a caller is shown in place of a hidden tool's result. */
export const HIDDEN_RESULT = '[This result is hidden.]';
