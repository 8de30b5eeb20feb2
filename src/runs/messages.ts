import { objectJson } from '../model/history.ts';
import type { Message, ProviderState } from '../protocol/messages.ts';
import { cut, fairShare, MAX_ITERATION_CHARS, MAX_RESULT_CHARS } from '../tools/result.ts';
import type { Call } from './state.ts';

export function assistantMessage(text: string, calls: Call[], state: ProviderState | undefined): Message {
  const message: Message = { role: 'assistant', content: text };
  if (calls.length > 0) {
    message.content = text || null;
    message.tool_calls = calls.map(({ id, name, arguments: json }) => ({
      id,
      type: 'function',
      function: { name, arguments: objectJson(json) },
    }));
  }
  if (state) message.provider_state = state;
  return message;
}

/** The results that are in, in call order, cut to what the model may read. */
export function resultMessages(calls: Call[]): Message[] {
  const lengths = calls.map(({ result }) => Math.min(result?.content.length ?? 0, MAX_RESULT_CHARS));
  const limit = Math.min(MAX_RESULT_CHARS, fairShare(lengths, MAX_ITERATION_CHARS));
  return calls.flatMap(({ id, result }) => {
    if (!result) return [];
    const content = cut(result.content, limit);
    return { role: 'tool', tool_call_id: id, content: result.code ? `Error (${result.code}): ${content}` : content };
  });
}
