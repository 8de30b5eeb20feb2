import type { Inspection } from '../documents/inspect.ts';
import { type Attachment, attachmentsOf, type Message, textOf, toolCallsOf } from '../protocol/messages.ts';
import { cachedByObject } from '../support/caches.ts';
import { beginsWith } from '../support/json.ts';
import type { ModelMessage, ModelRequest, ModelTool } from './provider.ts';

// Rough counts, for where the provider has given none.

export const BYTES_PER_TOKEN = 4;
const TOKENS_PER_MESSAGE = 4;
/** Vendors scale an image down, so its size hardly counts. */
const TOKENS_PER_IMAGE = 1500;
/** Beside its text, vendors show a model a picture of each page of a PDF. */
const TOKENS_PER_PAGE = 750;
/** For a PDF whose pages could not be counted. */
const BYTES_PER_PAGE = 50_000;
const TOKENS_PER_NOTE = 40;

/** By bytes, not characters, so that scripts which need more tokens per character get them. */
export const estimateText = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

/** How many of this text's characters make about this many tokens. */
export const charsFor = (tokens: number, text: string): number =>
  Math.floor((text.length * tokens) / Math.max(1, estimateText(text)));

export function estimatePrompt({ system, tools, messages }: ModelRequest): number {
  return estimateText(system ?? '') + sum(tools, estimateTool) + sum(messages, estimateModelMessage);
}

const estimateSchema = cachedByObject((schema: object) => estimateText(JSON.stringify(schema)));

export const estimateTool = ({ name, description, parameters }: ModelTool): number =>
  estimateText(name + description) + estimateSchema(parameters);

type FileFacts = Pick<Inspection, 'kind' | 'pages'> & { size: number; textBytes?: number };

/** The whole of a file, in the dearest form in which a model may be given it. */
export function estimateFile({ kind, size, pages = Math.ceil(size / BYTES_PER_PAGE), textBytes }: FileFacts): number {
  if (kind === 'image') return TOKENS_PER_IMAGE;
  const text = textBytes === undefined ? TOKENS_PER_NOTE : Math.ceil(textBytes / BYTES_PER_TOKEN);
  return text + (kind === 'pdf' ? pages * TOKENS_PER_PAGE : 0);
}

export const estimateAttachment = ({ stored }: Attachment): number => stored?.tokens ?? TOKENS_PER_IMAGE;

export function estimateMessage(message: Message): number {
  const calls = toolCallsOf(message);
  return estimate([textOf(message.content), ...calls.map((call) => call.function.arguments)], attachmentsOf(message));
}

/** Counts a history that is counted again after every model call, and has mostly just grown. */
export class HistoryEstimate {
  #history: readonly Message[] = [];
  #tokens = 0;

  of(history: readonly Message[]): number {
    const [from, before] = beginsWith(history, this.#history) ? [this.#history.length, this.#tokens] : [0, 0];
    this.#history = history;
    this.#tokens = before + sum(history.slice(from), estimateMessage);
    return this.#tokens;
  }
}

function estimateModelMessage(message: ModelMessage): number {
  if (message.role === 'user')
    return estimate([textOf(message.parts)], attachmentsOf({ role: 'user', content: message.parts }));
  if (message.role === 'tool') return estimate([message.text], message.media);
  return estimate([message.text, ...message.calls.map((call) => call.arguments)], []);
}

const estimate = (texts: string[], attachments: Attachment[]) =>
  TOKENS_PER_MESSAGE + sum(texts, estimateText) + sum(attachments, estimateAttachment);

export function sum<Item>(items: readonly Item[], count: (item: Item) => number): number {
  return items.reduce((total, item) => total + count(item), 0);
}
