import { objectJson } from '../model/history.ts';
import { HIDDEN_RESULT, type Message, type ProviderState } from '../protocol/messages.ts';
import { fairShare } from '../support/fair-share.ts';
import { cutExcerpt } from '../tools/excerpt.ts';
import { type CallResult, cut, MAX_ITERATION_CHARS, MAX_RESULT_CHARS } from '../tools/result.ts';
import { traceOf } from './call-keys.ts';
import type { InternalMessage } from './entries.ts';
import type { Call, RunState } from './state.ts';

/** Messages are numbered through a run, its input first. */
export const messageId = (runId: string, index: number): string => `${runId}-${index}`;

export const runIdOf = (id: string): string => id.slice(0, id.indexOf('-'));

/** A caller's message as a conversation stores it, so that an agent can later refuse what the caller made up. */
export const asPosted = (message: Message): InternalMessage =>
  message.role === 'user' ? message : { ...message, private: { posted: true } };

export function assistantMessage(
  text: string,
  calls: Call[],
  state?: ProviderState,
  size?: NonNullable<InternalMessage['private']>['size'],
): InternalMessage {
  const message: InternalMessage = { role: 'assistant', content: text };
  if (calls.length > 0) {
    message.content = text || null;
    message.tool_calls = calls.map((call) => {
      const { name, arguments: json } = call.wrapper ?? call;
      return { id: call.id, type: 'function', function: { name, arguments: objectJson(json) } };
    });
  }
  if (state) message.provider_state = state;
  const hidden = calls.filter((call) => call.hidden).map(({ id }) => id);
  if (hidden.length > 0 || size) message.private = { hidden: hidden.length > 0 ? hidden : undefined, size };
  const used = calls.flatMap(({ id, name, wrapper }) => (wrapper ? [[id, name] as const] : []));
  if (used.length > 0) message.private = { ...message.private, used: Object.fromEntries(used) };
  return message;
}

/** The results that are in, in call order, cut to what the model may read. */
export function resultMessages(state: RunState, calls: Call[]): InternalMessage[] {
  const usual = calls.map(({ result }) =>
    result && !result.maxChars ? Math.min(result.content.length, MAX_RESULT_CHARS) : 0,
  );
  const usualLimit = Math.min(MAX_RESULT_CHARS, fairShare(usual, MAX_ITERATION_CHARS));
  return calls.flatMap((call) => {
    const { id, result } = call;
    if (!result) return [];
    const limit = result.maxChars ?? usualLimit;
    const message: InternalMessage = { role: 'tool', tool_call_id: id, content: contentOf(call, result, limit) };
    const hidden = call.hidden && [id];
    const isAltered = call.edited || result.files || result.content.length > limit;
    const isUnlike = result.repeats || (state.spec.references && isAltered) || readsAsFailure(result.content);
    const whole = !result.code && isUnlike ? result.content : undefined;
    const trace = traceOf(state, call);
    if (hidden || whole || trace) message.private = { hidden, whole, trace };
    return message;
  });
}

/** How the model is told of a failure. A success that begins alike is known by its `whole`. */
export const readsAsFailure = (text: string): boolean => /^Error \(\w+\): /.test(text);

function contentOf(call: Call, result: CallResult, limit: number) {
  const { content, code, images, files = [], attachments, repeats, excerpt } = result;
  const edit = call.edited ? `\n[The approver changed the arguments to ${cut(call.revised ?? '', limit)}]` : '';
  const repeat = repeats
    ? `\n[You have made this same call ${repeats} times, with the same result each time. Unless you are waiting for it to change, do not repeat it: try something else, or answer with what you have.]`
    : '';
  const made = files.map(
    ({ id, name }) => `\n[The user has been given the file ${JSON.stringify(name)}, with the id ${id}.]`,
  );
  const shown = excerpt ? cutExcerpt(content, limit, excerpt) : cut(content, limit);
  const text = `${code ? `Error (${code}): ` : ''}${shown}${call.hidden ? '' : made.join('')}${edit}${repeat}`;
  if (attachments) return [{ type: 'text' as const, text }, ...attachments];
  if (!images) return text;
  return [
    { type: 'text' as const, text },
    ...images.map((url) => ({ type: 'image_url' as const, image_url: { url } })),
  ];
}

/** Every message that leaves the server for a caller goes through here. */
export function forCaller(kept: InternalMessage): Message {
  if (!kept.private) return kept;
  const { private: { hidden = [], used } = {}, ...message } = kept;
  if (message.role === 'tool' && hidden.length > 0) return { ...message, content: HIDDEN_RESULT };
  if (message.role !== 'assistant' || hidden.length === 0) return message;
  const blank = (id: string) =>
    JSON.stringify(used && Object.hasOwn(used, id) ? { name: used[id], arguments: {} } : {});
  const calls = message.tool_calls?.map((call) =>
    hidden.includes(call.id) ? { ...call, function: { ...call.function, arguments: blank(call.id) } } : call,
  );
  return { ...message, tool_calls: calls };
}
