import { type Message, textOf } from '../protocol/messages.ts';
import type { ModelMessage, ModelRequest, ModelTool } from './provider.ts';

// Rough counts, for where the provider has given none.

const BYTES_PER_TOKEN = 4;
const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_ATTACHMENT = 1500;

/** By bytes, not characters, so that scripts which need more tokens per character get them. */
export const estimateText = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

/** How many of this text's characters make about this many tokens. */
export const charsFor = (tokens: number, text: string): number =>
  Math.floor((text.length * tokens) / Math.max(1, estimateText(text)));

export function estimatePrompt({ system, tools, messages }: ModelRequest): number {
  return estimateText(system ?? '') + sum(tools, estimateTool) + sum(messages, estimateModelMessage);
}

const schemaSizes = new WeakMap<object, number>();

export function estimateTool({ name, description, parameters }: ModelTool): number {
  const schemaSize = schemaSizes.get(parameters) ?? estimateText(JSON.stringify(parameters));
  schemaSizes.set(parameters, schemaSize);
  return estimateText(name + description) + schemaSize;
}

export function estimateMessage(message: Message): number {
  const { content } = message;
  const calls = (message.role === 'assistant' && message.tool_calls) || [];
  const attachments = Array.isArray(content) ? content.filter(({ type }) => type !== 'text').length : 0;
  return estimate([textOf(content), ...calls.map((call) => call.function.arguments)], attachments);
}

function estimateModelMessage(message: ModelMessage): number {
  if (message.role === 'user') return estimateMessage({ role: 'user', content: message.parts });
  if (message.role === 'tool') return estimate([message.text], message.media.length);
  return estimate([message.text, ...message.calls.map((call) => call.arguments)], 0);
}

const estimate = (texts: string[], attachments: number) =>
  TOKENS_PER_MESSAGE + sum(texts, estimateText) + attachments * TOKENS_PER_ATTACHMENT;

export function sum<Item>(items: readonly Item[], count: (item: Item) => number): number {
  return items.reduce((total, item) => total + count(item), 0);
}
