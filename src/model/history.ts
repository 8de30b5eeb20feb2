import { type Content, type Message, textOf } from '../protocol/messages.ts';
import { cachedByObject } from '../support/caches.ts';
import { stringifyExact } from '../support/exact-json.ts';
import { isObject, nestsTooDeep, tryParseJson } from '../support/json.ts';
import { objectWithin } from '../support/json-wrapping.ts';
import type { ModelCall, ModelMessage, ModelPart, ResultMessage } from './provider.ts';
import type { ToolAliases } from './tool-aliases.ts';

type Assistant = Extract<Message, { role: 'assistant' }>;
type Result = Extract<Message, { role: 'tool' }>;

/** The server's own word to the model, which stays at its place in the history. */
export interface Note {
  role: 'note';
  content: string;
}

export interface ModelView {
  system: string | undefined;
  messages: ModelMessage[];
}

/**
 * The one way from a history, however broken, to what a model reads: see `ModelMessage` for the promise.
 * Appending to a history leaves the view of its earlier part as it was, which caches and signatures rely on.
 */
export function modelView(
  history: readonly (Message | Note)[],
  provider: string,
  aliases: ToolAliases,
  isPaused = false,
): ModelView {
  const instructions: string[] = [];
  const messages: ModelMessage[] = [];
  const usedIds = new Set<string>();
  const paired = new Set<Message>();

  let hasAnswer = false;

  const addInstruction = (text: string) => {
    if (text) messages.push({ role: 'user', parts: [textPart(`<system>\n${text}\n</system>`)], isInstruction: true });
  };

  const addUser = (content: Content) => {
    const parts = partsOf(content);
    if (parts.length > 0) messages.push({ role: 'user', parts });
  };

  const addAssistant = (message: Assistant, at: number) => {
    const results = message.tool_calls && resultsAfter(history, at);
    const calls: ModelCall[] = [];
    const answers: ResultMessage[] = [];
    for (const { id: postedId, function: called } of message.tool_calls ?? []) {
      const id = unusedId(/^[\w-]{1,40}$/.test(postedId) ? postedId : '', usedIds);
      calls.push({ id, name: aliases.aliasOf(called.name), arguments: argumentsOf(called) });
      const result = results?.get(postedId)?.shift();
      if (result) paired.add(result);
      answers.push(resultMessage(id, result?.content ?? 'No result was recorded for this call.'));
    }
    const text = nonBlank(textOf(message.content));
    const state = message.provider_state?.provider === provider ? message.provider_state.data : undefined;
    if (!text && calls.length === 0 && !(isObject(state) && state.hosted)) return;
    hasAnswer = true;
    messages.push({ role: 'assistant', text, calls, state });
    for (const answer of answers) messages.push(answer);
  };

  history.forEach((message, at) => {
    if (message.role === 'user') addUser(message.content);
    else if (message.role === 'assistant') addAssistant(message, at);
    else if (message.role === 'tool') {
      if (!paired.has(message)) addUser([textPart('[Output of an earlier tool call]'), ...partsOf(message.content)]);
    }
    // Once a model has answered, adding to the system prompt would change the start of every later request.
    else if (hasAnswer || message.role === 'note') addInstruction(nonBlank(textOf(message.content)));
    else instructions.push(nonBlank(textOf(message.content)));
  });

  if (messages[0]?.role !== 'user') messages.unshift({ role: 'user', parts: [textPart('Begin.')] });
  const last = messages.at(-1);
  if (last?.role === 'assistant' && !(isPaused && last.state)) addUser('Continue.');
  return { system: instructions.filter(Boolean).join('\n\n') || undefined, messages };
}

/** The wanted id if it is free, otherwise a new one; either way it is then marked as used. */
export function unusedId(wanted: string, used: Set<string>): string {
  let id = wanted;
  for (let number = used.size; !id || used.has(id); number++) id = `call_${number}`;
  used.add(id);
  return id;
}

/** So that a call's arguments, which may be a whole file, are not parsed again for every prompt. */
const argumentsOf = cachedByObject((called: { arguments: string }) => objectJson(called.arguments));

/** Arguments as every API takes them back: wrapped ones are unwrapped, and broken ones become an empty object. */
export function objectJson(written: string): string {
  if (nestsTooDeep(written)) return '{}';
  const text = isObject(tryParseJson(written)) ? written : stringifyExact(objectWithin(written)?.args ?? {});
  // A lone surrogate can hide behind an escape, and would reappear in an API that takes parsed arguments.
  return text
    .replace(/\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\./gi, (sequence, lone) => (lone ? '\\ufffd' : sequence))
    .toWellFormed();
}

/** The results up to the next assistant message, by call id. A user message in between does not orphan them. */
function resultsAfter(history: readonly (Message | Note)[], start: number): Map<string, Result[]> {
  const results = new Map<string, Result[]>();
  for (let at = start + 1; at < history.length; at++) {
    const message = history[at];
    if (message?.role === 'assistant') break;
    if (message?.role !== 'tool') continue;
    const sameId = results.get(message.tool_call_id);
    if (sameId) sameId.push(message);
    else results.set(message.tool_call_id, [message]);
  }
  return results;
}

function resultMessage(callId: string, content: Content): ResultMessage {
  const media = typeof content === 'string' ? [] : partsOf(content).filter((part) => part.type !== 'text');
  return { role: 'tool', callId, text: nonBlank(textOf(content)) || '(no output)', media };
}

function partsOf(content: Content): ModelPart[] {
  if (typeof content === 'string') return textPartsOf(content);
  return content.flatMap((part): ModelPart | ModelPart[] => {
    if (part.type === 'image_url')
      return { ...part, image_url: { ...part.image_url, url: part.image_url.url.toWellFormed() } };
    if (part.type === 'file') {
      const { filename, file_data } = part.file;
      return file_data ? { ...part, file: { filename: filename?.toWellFormed(), file_data } } : [];
    }
    return textPartsOf(part.text);
  });
}

function textPartsOf(written: string): ModelPart[] {
  const text = nonBlank(written);
  return text ? [textPart(text)] : [];
}

const textPart = (text: string): ModelPart => ({ type: 'text', text });
const nonBlank = (text: string) => (/\S/.test(text) ? text.toWellFormed() : '');
