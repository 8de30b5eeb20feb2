import type { InternalMessage } from '../../log/entries.ts';
import type { RunState } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { charsFor, estimateAttachment, estimateText } from '../../model/tokens.ts';
import { type Attachment, attachmentsOf, mapAttachments, textOf } from '../../protocol/messages.ts';
import { fairShare } from '../../support/fair-share.ts';
import { cut } from '../../tools/result.ts';

const DEFAULT_COMPACT_AT = 100_000;
/** Where a model's window is not known, its files are cut to fit this one, until it overflows. */
const ASSUMED_WINDOW = 200_000;

/** How a model's context is shared out, in tokens. */
export interface ContextBudget {
  /** A larger prompt is compacted. */
  prompt: number;
  /** The newest messages, which a compaction keeps as they are. */
  tail: number;
  /** All the results of one iteration. */
  results: number;
  /** All the files of one message. */
  files: number;
  summary: number;
  /** The history that one summary call reads. */
  chunk: number;
}

/** The window is a hard limit, and `compact_at_tokens` a wish: however low that is, results and summaries stay useful. */
export function budgetFor(
  { spec, fit }: RunState,
  model: Pick<Model, 'contextWindow'>,
  window = fit.learnedWindow ?? Infinity,
): ContextBudget {
  const hard = Math.min(window, model.contextWindow ?? Infinity);
  const wish = spec.compactAtTokens ?? DEFAULT_COMPACT_AT;
  const prompt = Math.min(wish, hard * 0.75);
  return {
    prompt,
    tail: prompt * 0.25,
    results: Math.min(Math.max(wish * 0.75, 1000), hard * 0.4),
    files: Math.floor((hard < Infinity ? hard : Math.max(wish, ASSUMED_WINDOW)) * 0.7),
    summary: Math.min(Math.max(wish * 0.1, 1000), hard * 0.15),
    chunk: Math.min(Math.max(wish * 0.8, 4000), hard * 0.5),
  };
}

/** Cuts each iteration's results and each message's files to their budget. It goes by those alone, so the cut is the same in every prompt. */
export function fitToBudget(history: InternalMessage[], budget: ContextBudget): InternalMessage[] {
  const fitted = history.map((message) => withFilesFitted(message, budget.files));
  for (let from = 0, to = 1; from < history.length; from = to++) {
    if (history[from]?.role !== 'tool') continue;
    while (history[to]?.role === 'tool') to++;
    const results = fitted.slice(from, to);
    const share = fairShare(
      results.map(({ content }) => estimateText(textOf(content))),
      budget.results,
    );
    if (share < Infinity) fitted.splice(from, results.length, ...results.map((result) => shortened(result, share)));
  }
  return fitted;
}

/** Only says how much each file may take. Its text is cut when it is read. */
function withFilesFitted(message: InternalMessage, tokens: number): InternalMessage {
  if (!Array.isArray(message.content)) return message;
  const share = fairShare(attachmentsOf(message).map(estimateAttachment), tokens);
  return mapAttachments(message, (part): Attachment => {
    const { stored } = part;
    return stored && stored.tokens > share ? { ...part, stored: { ...stored, tokens: share } } : part;
  });
}

function shortened(result: InternalMessage, tokens: number): InternalMessage {
  const whole = textOf(result.content);
  if (result.role !== 'tool' || estimateText(whole) <= tokens) return result;
  const text = cut(whole, charsFor(tokens, whole));
  const media = Array.isArray(result.content) ? result.content.filter(({ type }) => type !== 'text') : [];
  return { ...result, content: [{ type: 'text', text }, ...media] };
}
