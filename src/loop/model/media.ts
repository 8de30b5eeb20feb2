import type { InternalMessage } from '../../log/entries.ts';

const PLACEHOLDER = { type: 'text', text: '[An attachment was here. The provider would not take it.]' } as const;

/** Keeps only the attachments of the newest user message. Any other may be what the provider refuses, in every later request. */
export function withoutOlderMedia(history: InternalMessage[]): InternalMessage[] {
  const newest = history.findLast(({ role }) => role === 'user');
  return history.map((message) => {
    if (message === newest || !Array.isArray(message.content) || message.content.every(({ type }) => type === 'text'))
      return message;
    return { ...message, content: message.content.map((part) => (part.type === 'text' ? part : PLACEHOLDER)) };
  });
}

export const hasOlderMedia = (history: InternalMessage[]): boolean =>
  withoutOlderMedia(history).some((message, at) => message !== history[at]);
