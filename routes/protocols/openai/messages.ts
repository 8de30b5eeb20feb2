import { z } from 'zod';
import { attachmentSchema, messageSchema } from '../../../src/protocol/messages.ts';
import { isObject, type JsonObject } from '../../../src/support/json.ts';
import { attachment, withoutMisplaced } from '../fields.ts';
import { argumentsFor } from './tools.ts';

/** A message in any form that OpenAI takes, read as one of this server's. */
export const completionMessageSchema = z.preprocess(ownMessageOf, messageSchema);

function ownMessageOf(message: unknown, context: z.RefinementCtx): unknown {
  if (!isObject(message)) return message;
  const { role, name, refusal, tool_calls: calls } = message;
  if (role === 'function' || message.function_call)
    context.addIssue({
      code: 'custom',
      message: 'function_call and the role "function" are not supported. Use tools.',
    });
  const given = message.content || (typeof refusal === 'string' ? refusal : message.content);
  const content = Array.isArray(given) ? given.map(ownPartOf) : given;
  // Frameworks put their own name on every answer, and a model would copy the label.
  const isNamed = typeof name === 'string' && name !== '' && role !== 'assistant' && role !== 'tool';
  return withoutMisplaced({
    ...message,
    content: isNamed ? labelled(content, name) : content,
    ...(Array.isArray(calls) && { tool_calls: calls.map(ownCallOf) }),
  });
}

/** Most vendors have no field for who is speaking, and every model reads a label. */
function labelled(content: unknown, name: string): unknown {
  if (typeof content === 'string') return `${name}: ${content}`;
  if (!Array.isArray(content)) return content;
  const at = content.findIndex((part) => isObject(part) && typeof part.text === 'string');
  if (at === -1) return [...content, { type: 'text', text: `(From ${name})` }];
  return content.with(at, { ...content[at], text: `${name}: ${content[at].text}` });
}

/** OpenAI also takes a refusal, audio, and a file as bare base64. Servers that copy it add `video_url` and `audio_url`. */
function ownPartOf(part: unknown): unknown {
  if (!isObject(part) || attachmentSchema.safeParse(part).success) return part;
  if (typeof part.refusal === 'string') return { type: 'text', text: part.refusal };
  const type = asText(part.type);
  const given = part[type];
  const { url = given, format, data, file_data, filename } = isObject(given) ? given : ({} as JsonObject);
  if (type === 'input_audio') return attachment(false, `data:audio/${format};base64,${data}`);
  if (type.endsWith('_url')) return attachment(type === 'image_url', asText(url));
  if (type !== 'file') return part;
  return attachment(false, asText(file_data).replace(/^[^:]+$/, 'data:;base64,$&'), asText(filename) || undefined);
}

const asText = (value: unknown): string => (typeof value === 'string' ? value : '');

function ownCallOf(call: unknown): unknown {
  if (!isObject(call) || !isObject(call.custom)) return call;
  const { name, input = '' } = call.custom;
  return { id: call.id, type: 'function', function: { name, arguments: argumentsFor(String(input)) } };
}
