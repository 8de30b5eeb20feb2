import type { InternalMessage } from '../../log/entries.ts';
import { estimateMessage } from '../../model/tokens.ts';
import { type ContextBudget, fitToBudget } from './budget.ts';

export interface Plan {
  /** What the summary is made from. Empty where there is nothing new to summarise. */
  older: InternalMessage[];
  /** Of the messages before the cut, those that stay word for word: instructions, and the newest user message. */
  instructions: InternalMessage[];
  question: InternalMessage[];
  /** How many messages follow the cut. */
  keeps: number;
}

const isInstruction = ({ role }: InternalMessage) => role === 'system' || role === 'developer';

/** What to summarise of a history, leaving about `tailTokens` of its end as it is. */
export function planCompaction(whole: InternalMessage[], budget: ContextBudget, tailTokens = budget.tail): Plan {
  const history = fitToBudget(whole, budget);
  const plan = planWithTail(history, tailTokens);
  // The prompt can be too large while all its messages fit the tail: the provider counts what we only estimate.
  return plan.older.length > 0 ? plan : planWithTail(history, 0);
}

/** Cuts as early as the tail allows, but keeps at least the last message, and never parts a call from its results. */
function planWithTail(history: InternalMessage[], tailTokens: number): Plan {
  const earliest = history.findLastIndex((message) => message.private?.summaryId) + 1;
  let cut = history.length;
  for (let at = history.length - 1, tokens = 0; at >= earliest; at--) {
    const message = history[at] as InternalMessage;
    tokens += estimateMessage(message);
    if (message.role === 'tool') continue;
    if (tokens > tailTokens && cut < history.length) break;
    cut = at;
  }
  const before = history.slice(0, cut);
  const newest = history.findLast(({ role }) => role === 'user');
  const question = before.filter((message) => message === newest);
  const hasNews = before.slice(earliest).some((message) => !isInstruction(message) && message !== newest);
  return {
    older: hasNews ? before.filter((message) => !isInstruction(message)) : [],
    instructions: before.filter(isInstruction),
    question,
    keeps: history.length - cut,
  };
}

/** The messages that stand for all that came before the cut. */
export function replacementFor(
  { instructions, question }: Plan,
  summary: string,
  summaryId: string,
): InternalMessage[] {
  const content = `[A summary of the conversation so far, which replaces its earlier messages]\n${summary}`;
  return [...instructions, { role: 'user' as const, content }, ...question].map((message) => ({
    ...message,
    private: { summaryId },
  }));
}
