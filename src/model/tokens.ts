import type { ModelMessage, ModelRequest, ModelTool } from './provider.ts';

const BYTES_PER_TOKEN = 4;
const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_ATTACHMENT = 1500;

/** By bytes, not characters, so that scripts which need more tokens per character get them. */
export const estimateText = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

export function estimatePrompt({ system, tools, messages }: ModelRequest): number {
  return estimateText(system ?? '') + sum(tools, estimateTool) + sum(messages, estimateMessage);
}

function estimateTool({ name, description, parameters }: ModelTool): number {
  return estimateText(name + description + JSON.stringify(parameters));
}

function estimateMessage(message: ModelMessage): number {
  switch (message.role) {
    case 'user':
      return (
        TOKENS_PER_MESSAGE +
        sum(message.parts, (part) => (part.type === 'text' ? estimateText(part.text) : TOKENS_PER_ATTACHMENT))
      );
    case 'assistant':
      return (
        TOKENS_PER_MESSAGE +
        estimateText(message.text) +
        sum(message.calls, (call) => estimateText(call.name + call.arguments))
      );
    case 'tool':
      return TOKENS_PER_MESSAGE + estimateText(message.text) + message.media.length * TOKENS_PER_ATTACHMENT;
  }
}

export function sum<Item>(items: readonly Item[], count: (item: Item) => number): number {
  return items.reduce((total, item) => total + count(item), 0);
}
