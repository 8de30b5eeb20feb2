import { charsFor, estimateText } from '../../model/tokens.ts';
import { type Message, textOf, toolCallsOf } from '../../protocol/messages.ts';
import { fairShare } from '../../support/fair-share.ts';
import { cut } from '../../tools/result.ts';

const MAX_CHUNKS = 16;

/** A history as plain text, which any model takes without knowing the tools, in pieces that each fit one call. */
export function transcriptOf(messages: Message[], chunkTokens: number): string[] {
  const texts = messages.map(describe);
  const longest = fairShare(texts.map(estimateText), chunkTokens * MAX_CHUNKS);
  const kept = texts.map((whole) => cut(whole, Math.max(80, charsFor(longest, whole))));
  const chunks: string[][] = [];
  let room = 0;
  for (const text of kept.flatMap((whole) => piecesOf(whole, charsFor(chunkTokens, whole)))) {
    const tokens = estimateText(text);
    if (tokens > room) {
      chunks.push([]);
      room = chunkTokens;
    }
    chunks.at(-1)?.push(text);
    room -= tokens;
  }
  return chunks.map((chunk) => chunk.join('\n\n').toWellFormed());
}

function piecesOf(text: string, length: number): string[] {
  return Array.from({ length: Math.ceil(text.length / length) }, (_, at) => text.slice(at * length, (at + 1) * length));
}

function describe(message: Message): string {
  const { content } = message;
  const speaker = message.role === 'tool' ? `result of ${message.tool_call_id}` : message.role;
  const calls = toolCallsOf(message);
  const made = calls.map(({ id, function: called }) => `\ncall ${id}: ${called.name} ${called.arguments}`);
  return `${speaker}: ${textOf(content)}${made.join('')}`;
}
