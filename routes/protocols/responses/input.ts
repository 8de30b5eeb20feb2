import { z } from 'zod';
import { MAX_MESSAGES } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { type Content, type Message, NO_CONTENT, type Part, textOf } from '../../../src/protocol/messages.ts';
import { isObject } from '../../../src/support/json.ts';
import { attachment, withoutMisplaced } from '../fields.ts';
import { argumentsFor } from '../openai/tools.ts';
import { compactedSchema } from './compaction.ts';
import { callablesOf, flatName, TOOL_SEARCH, type Tool, toolsSchema } from './tools.ts';
import { unsupportedType } from './unsupported-type.ts';

// The items of a request's `input`, and the history that they make.

const MAX_PARTS = 1000;

const optional = z.string().nullish();
const fileId = z.string().max(200).nullish();

const part = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.enum(['input_text', 'output_text', 'text']), text: z.string() }),
    z.object({ type: z.literal('refusal'), refusal: z.string() }),
    z
      .object({ type: z.literal('input_image'), image_url: optional, file_id: fileId, detail: optional })
      .refine((image) => image.image_url || image.file_id, 'needs image_url or file_id'),
    z
      .object({
        type: z.literal('input_file'),
        filename: optional,
        file_data: optional,
        file_url: optional,
        file_id: fileId,
      })
      .refine(
        (file) => file.file_data != null || file.file_url || file.file_id,
        'needs file_data, file_url or file_id',
      ),
    z.object({ type: z.literal('input_video'), video_url: z.string() }),
    z.object({ type: z.literal('input_audio'), input_audio: z.object({ data: z.string(), format: z.string() }) }),
  ],
  unsupportedType,
);

const content = z.union([z.string(), listOf(part, MAX_PARTS)]);
const call = z.object({ call_id: z.string(), name: z.string(), namespace: optional });

/** What one of Codex's agents says to another. It is a model's own argument, which only OpenAI would have encrypted. */
const agentText = z
  .object({ type: z.literal('encrypted_content'), encrypted_content: z.string() })
  .transform(({ encrypted_content }) => ({ type: 'text' as const, text: encrypted_content }));

const item = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal('message'), role: z.enum(['user', 'assistant', 'system', 'developer']), content }),
    call.extend({ type: z.literal('function_call'), arguments: z.string() }),
    call.extend({ type: z.literal('custom_tool_call'), input: z.string() }),
    z.object({ type: z.literal('tool_search_call'), call_id: optional, arguments: z.unknown() }),
    z.object({
      type: z.enum(['function_call_output', 'custom_tool_call_output']),
      call_id: z.string(),
      output: content,
    }),
    z.object({ type: z.literal('tool_search_output'), call_id: optional, tools: toolsSchema }),
    z.object({ type: z.literal('additional_tools'), tools: toolsSchema }),
    z.object({ type: z.literal('agent_message'), content: listOf(z.union([agentText, part]), MAX_PARTS) }),
    z.object({ type: z.literal('compaction'), encrypted_content: compactedSchema }),
    z.object({ type: z.literal('item_reference'), id: z.string() }),
    z.object({ type: z.enum(['reasoning', 'web_search_call']) }),
  ],
  unsupportedType,
);

/** A message and a reference may leave out their `type`. */
function withType(value: unknown): unknown {
  if (!isObject(value) || value.type) return value;
  return { ...value, type: 'id' in value && !('role' in value) ? 'item_reference' : 'message' };
}

export const inputSchema = z.union([z.string(), listOf(z.preprocess(withType, item), MAX_MESSAGES)]);

export type InputItem = z.output<typeof item>;

export const itemsOf = (input: z.output<typeof inputSchema>): InputItem[] =>
  typeof input === 'string' ? [{ type: 'message', role: 'user', content: input }] : input;

/** The tools that the client has brought in along the way. */
export const toolsIn = (items: InputItem[]): Tool[] => items.flatMap((each) => ('tools' in each ? each.tools : []));

/** An answer is several items, and one message. References must have been looked up. */
export function historyOf(items: InputItem[]): Message[] {
  const history: Message[] = [];
  for (const next of items.flatMap(messagesOf)) {
    const last = history.at(-1);
    if (last?.role === 'assistant' && next.role === 'assistant') {
      const said = textOf(next.content);
      if (said) last.content = last.content ? `${textOf(last.content)}\n\n${said}` : said;
      if (next.tool_calls) last.tool_calls = [...(last.tool_calls ?? []), ...next.tool_calls];
    } else history.push(next);
  }
  return history;
}

function messagesOf(item: InputItem): Message | Message[] {
  switch (item.type) {
    case 'message':
      return withoutMisplaced({ role: item.role, content: contentOf(item.content) }) as Message;
    case 'agent_message':
      return { role: 'user', content: contentOf(item.content) };
    case 'function_call':
      return callMessage(item.call_id, flatName(item), item.arguments);
    case 'custom_tool_call':
      return callMessage(item.call_id, flatName(item), argumentsFor(item.input));
    case 'tool_search_call':
      return item.call_id ? callMessage(item.call_id, TOOL_SEARCH, JSON.stringify(item.arguments ?? {})) : [];
    case 'function_call_output':
    case 'custom_tool_call_output':
      return { role: 'tool', tool_call_id: item.call_id, content: contentOf(item.output) };
    case 'tool_search_output': {
      const found = callablesOf(item.tools).map(flatName).join(', ') || 'none';
      return item.call_id ? { role: 'tool', tool_call_id: item.call_id, content: `Tools found: ${found}` } : [];
    }
    case 'compaction':
      return item.encrypted_content;
    // Signed reasoning stays with its run, and is never taken from a client.
    default:
      return [];
  }
}

function callMessage(id: string, name: string, json: string): Message {
  return {
    role: 'assistant',
    content: null,
    tool_calls: [{ id, type: 'function', function: { name, arguments: json } }],
  };
}

const contentOf = (given: z.output<typeof content>): Content => (typeof given === 'string' ? given : given.map(partOf));

function partOf(given: z.output<typeof part>): Part {
  if ('text' in given) return { type: 'text', text: given.text };
  if (given.type === 'refusal') return { type: 'text', text: given.refusal };
  if (given.type === 'input_audio')
    return attachment(false, `data:audio/${given.input_audio.format};base64,${given.input_audio.data}`) as Part;
  if (given.type === 'input_video') return attachment(false, given.video_url) as Part;
  if (given.file_id) return { type: 'file', file: { file_id: given.file_id } };
  if (given.type === 'input_image') return withDetail(attachment(true, given.image_url ?? '') as Part, given.detail);
  const { file_data: data, file_url, filename } = given;
  const url = data && !data.includes(':') ? `data:;base64,${data}` : data || file_url;
  return attachment(false, url ?? NO_CONTENT, filename) as Part;
}

function withDetail(image: Part, detail?: string | null): Part {
  if (image.type !== 'image_url' || !detail || detail === 'auto') return image;
  return {
    ...image,
    image_url: { ...image.image_url, detail: detail === 'low' || detail === 'original' ? detail : 'high' },
  };
}
