import type { Attempt } from '../../log/entries.ts';
import type { ModelRequest } from '../../model/provider.ts';
import { sum } from '../../model/tokens.ts';
import { textOf } from '../../protocol/messages.ts';

export const SMALLEST_WINDOW = 2048;

/** A smaller count is more likely a placeholder than a window. */
const SMALLEST_REAL_COUNT = 256;
/** Above this share of the estimate, a count is not worth a closer look. */
const SUSPECT_SHARE = 0.75;
/** Pieces that no tokenizer makes fewer than one token of, on average. Scripts without spaces are cut by length. */
const PIECE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,3}|[\p{L}\p{M}]{1,16}|\d{1,3}/gu;

/**
 * Whether the provider counted fewer tokens than the prompt can have had. Some servers, such as Ollama,
 * drop the start of a prompt that does not fit, and say nothing.
 */
export function wasPromptCut(
  { tokens, estimated }: Attempt,
  estimate: () => number,
  request: () => ModelRequest,
): boolean {
  if (estimated || tokens.prompt < SMALLEST_REAL_COUNT) return false;
  if (tokens.prompt > estimate() * SUSPECT_SHARE) return false;
  const { system = '', messages } = request();
  const texts = [
    system,
    ...messages.map((message) => (message.role === 'user' ? textOf(message.parts) : message.text)),
  ];
  return tokens.prompt < sum(texts, (text) => text.match(PIECE)?.length ?? 0) * 0.9;
}
