import type { Message } from '../protocol/messages.ts';
import type { InternalMessage } from './entries.ts';

/** Which of the refused roles a message has, if any. An assistant's calls count as `tool`. */
export function refusedRoleOf(message: Message, refused: readonly string[]): string | undefined {
  const roles = [message.role === 'developer' ? 'system' : message.role];
  if (message.role === 'assistant' && message.tool_calls?.length) roles.push('tool');
  return roles.find((role) => refused.includes(role));
}

/**
 * What an agent refuses from a caller, it also does not take from a conversation that the caller began elsewhere.
 * Such a message is blanked rather than removed, because summaries count positions.
 */
export function withoutRefused(history: InternalMessage[], refused: readonly string[]): InternalMessage[] {
  return history.map((message) => {
    const role = refusedRoleOf(message, refused);
    return role === 'system' || (role && message.private?.posted)
      ? { role: 'system', content: '', private: message.private }
      : message;
  });
}
