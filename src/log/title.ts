import { type Message, textOf } from '../protocol/messages.ts';
import { head } from '../support/text.ts';

const MAX_TITLE_CHARS = 60;

/** What a conversation is called until its owner names it: the start of the first thing that the user said. */
export function titleOf(messages: Message[]): string {
  const said = textOf(messages.find(({ role }) => role === 'user')?.content).trimStart();
  const line = said
    .slice(0, 1000)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  if (line.length <= MAX_TITLE_CHARS) return line || 'New conversation';
  return `${head(line, MAX_TITLE_CHARS).replace(/ \S{0,15}$/, '')}…`;
}
