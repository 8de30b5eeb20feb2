import type { InternalMessage } from './entries.ts';
import { isRealAnswer, unansweredIn } from './unanswered.ts';

// A provider's filter reads the whole prompt, so what it has refused once would have it refuse every later turn.

const LEFT_OUT = "[This was left out, because the model's provider refused it.]";

export const isFiltered = (message?: InternalMessage): boolean => message?.private?.filtered === true;

export function markFiltered(message: InternalMessage | undefined): void {
  if (message) message.private = { ...message.private, filtered: true };
}

/** What a posted history may have kept of earlier requests that were refused. */
export function suspectsIn(input: InternalMessage[]): InternalMessage[] {
  const newest = input.findLastIndex(({ role }) => role === 'user');
  const earlier = new Set(input.slice(0, Math.max(0, newest)));
  return unansweredIn(input).filter((message) => earlier.has(message) && !isFiltered(message));
}

/**
 * The history without what was refused: the messages since the last answer, or where an answer was refused, its whole
 * turn. Calls stay, since their tools have run, and so does every message's place, since summaries count positions.
 */
export function withoutFiltered(history: InternalMessage[]): InternalMessage[] {
  const first = history.findIndex(isFiltered);
  if (first < 0) return history;
  const refused = new Set<InternalMessage>();
  for (let end = first; end < history.length - 1; end++) {
    const last = history[end];
    // Another try at the same prompt may have been answered.
    if (!isFiltered(last) || isRealAnswer(history[end + 1])) continue;
    let isInTurn = last?.role === 'assistant';
    for (let at = end; at >= 0; at--) {
      const message = history[at] as InternalMessage;
      if (message.private?.summaryId || (message.role === 'assistant' && !isInTurn)) break;
      if (message.role === 'user') isInTurn = false;
      if (message.role === 'user' || message.role === 'tool' || at === end) refused.add(message);
    }
  }
  return history.map((message) => (refused.has(message) ? blanked(message) : message));
}

function blanked(message: InternalMessage): InternalMessage {
  if (message.role === 'assistant') return { role: 'assistant', content: '' };
  return { ...message, content: LEFT_OUT, private: { ...message.private, whole: undefined } };
}
