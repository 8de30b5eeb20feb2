import { type Message, textOf } from '../protocol/messages.ts';

/** An answer that says or does something. */
export const isRealAnswer = (message?: Message): boolean =>
  message?.role === 'assistant' && (/\S/.test(textOf(message.content)) || Boolean(message.tool_calls?.length));

/** The user messages and results of a history that no answer follows. A client keeps these when a request is turned down. */
export function unansweredIn<Kind extends Message>(history: Kind[]): Kind[] {
  let isAnswered = false;
  return history
    .toReversed()
    .filter((message) => {
      const { role } = message;
      const isUnanswered = !isAnswered && (role === 'user' || role === 'tool');
      if (role === 'assistant' || role === 'user') isAnswered = isRealAnswer(message);
      return isUnanswered;
    })
    .reverse();
}
