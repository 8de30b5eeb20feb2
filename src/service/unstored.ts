import type { Caller } from '../policy/caller.ts';
import { type ChatRequest, ROOT } from '../protocol/chat-request.ts';
import { attachmentsOf, type Message, textOf } from '../protocol/messages.ts';
import type { Store } from '../store/store.ts';

const isAnswer = ({ role }: Message) => role === 'assistant' || role === 'tool';

const unanswered = (messages: Message[]) => messages.slice(messages.findLastIndex(isAnswer) + 1);

/** A stored attachment has an id in place of its bytes, so attachments are only counted. */
const isSame = (stored: Message, posted?: Message) =>
  stored.role === posted?.role &&
  textOf(stored.content) === textOf(posted.content) &&
  attachmentsOf(stored).length === attachmentsOf(posted).length;

/**
 * Of a client's whole history, what its conversation lacks. That has everything up to the last answer, and also the
 * messages of any runs since then that gave no answer.
 */
export async function withoutStored(store: Store, { owner }: Caller, request: ChatRequest): Promise<ChatRequest> {
  const { conversation_id: id, parent_message_id: parent, if_busy } = request;
  if (id === undefined) return request;
  const messages = unanswered(request.messages ?? []);
  const head = (await store.conversations.find(owner, id))?.head;
  const last = head && parent !== ROOT && messages.length > 0 && (parent ?? head);
  if (!last) return { ...request, messages };

  const stored = unanswered(await store.conversations.messagesUpTo(last, messages.length));
  const known = stored.every((message, at) => isSame(message, messages[at])) ? stored.length : 0;
  if (known < messages.length) return { ...request, messages: messages.slice(known) };
  // Nothing is new: the client asks again for an answer that it never got, unless it means to say the same once more.
  return if_busy ? { ...request, messages } : { ...request, messages: [], parent_message_id: last };
}
