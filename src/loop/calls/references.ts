import { readText } from '../../files/text.ts';
import type { InternalMessage } from '../../log/entries.ts';
import { readsAsFailure } from '../../log/messages.ts';
import { HIDDEN_RESULT, textOf } from '../../protocol/messages.ts';
import type { FileStore } from '../../store/file-store.ts';
import { stringifyExact, tryParseExact } from '../../support/exact-json.ts';
import { isObject, type JsonObject, pointerPath, valueAt } from '../../support/json.ts';
import { quote } from '../../support/text.ts';
import { refuseRounded } from '../../tools/long-integers.ts';
import { wasCut } from '../../tools/result.ts';
import type { Tool } from '../../tools/tool.ts';

const REFERENCE = /\{\{(result|context|file):([^#{}]{1,256})(?:#([^{}]{0,1000}))?\}\}/g;
const MAX_RESOLVED_CHARS = 20_000_000;

export function referenceInstructions(context: JsonObject = {}): string {
  const variables = Object.keys(context).map((name) => `{{context:${name}}}`);
  return [
    'To give a tool an earlier result, do not retype it: write {{result:CALL_ID}} as the argument.',
    'The tool gets the whole result, even where you saw only its start.',
    'To pass one part of a JSON value, add a JSON Pointer, as in {{result:CALL_ID#/items/0/id}}.',
    variables.length > 0 ? `These variables work the same way: ${variables.join(', ')}.` : '',
  ]
    .join(' ')
    .trimEnd();
}

/** Many models never see the ids of their calls, so each result says what it is called. */
export function withReferenceLabel(message: InternalMessage): InternalMessage {
  if (message.role !== 'tool') return message;
  const { content } = message;
  const label = `[Reference: {{result:${message.tool_call_id}}}]`;
  return {
    ...message,
    content: typeof content === 'string' ? `${content}\n${label}` : [...content, { type: 'text', text: label }],
  };
}

export interface Referable {
  history: InternalMessage[];
  context: JsonObject;
  /** From `referredFiles`. */
  files?: Map<string, string>;
}

/** The text of each of the owner's files that the arguments refer to. Throws as `resolveReferences` does. */
export async function referredFiles(args: JsonObject, owner: string, store: FileStore): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  let room = MAX_RESOLVED_CHARS;
  for (const [, kind, id = ''] of stringifyExact(args).matchAll(REFERENCE)) {
    const file = kind === 'file' && !texts.has(id) && (await store.find(id, owner));
    if (!file) continue;
    if (file.textBytes === undefined) throw new Error(`The file ${quote(file.name)} has no text to pass on.`);
    room -= file.textBytes;
    if (file.isCut || room < 0) throw new Error(`The text of the file ${quote(file.name)} is too long to pass on.`);
    texts.set(id, await readText(store, file, file.textBytes));
  }
  return texts;
}

/** The arguments with each reference replaced. Throws, in words for the model, where one leads nowhere. */
export function resolveReferences(args: JsonObject, tool: Tool, { history, context, files }: Referable): JsonObject {
  let room = MAX_RESOLVED_CHARS;

  const lookUp = (kind: string, name: string, pointer: string | undefined, schema: unknown): unknown => {
    const root =
      kind === 'result'
        ? resultText(history, name, tool)
        : kind === 'file'
          ? files?.get(name)
          : valueAt(context, [name]);
    if (root === undefined)
      throw new Error(`There is no ${kind === 'file' ? kind : 'context variable'} ${quote(name)}.`);
    room -= asText(root).length;
    if (room < 0) throw new Error(`The references come to more than ${MAX_RESOLVED_CHARS} characters.`);
    const wanted = valueAt(schema, ['type']);
    if (kind === 'context') refuseRounded(valueAt(root, pointerPath(pointer ?? '')), `context ${quote(name)}`);
    if (!pointer && wanted === 'string') return asText(root);
    const parsed = kind !== 'context' ? parseResult(String(root), Boolean(pointer || wanted)) : root;
    const value = pointer ? valueAt(parsed, pointerPath(pointer)) : parsed;
    if (value === undefined) throw new Error(`There is nothing at ${quote(pointer ?? '')} in ${kind} ${quote(name)}.`);
    return wanted === 'string' ? asText(value) : value;
  };

  const resolve = (value: unknown, schema: unknown): unknown => {
    if (Array.isArray(value)) return value.map((item) => resolve(item, valueAt(schema, ['items'])));
    if (isObject(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([key, inner]) => [key, resolve(inner, valueAt(schema, ['properties', key]))]),
      );
    }
    if (typeof value !== 'string') return value;
    const [first] = value.matchAll(REFERENCE);
    if (first?.[0] === value) return lookUp(first[1] ?? '', first[2] ?? '', first[3], schema);
    return value.replace(REFERENCE, (_, kind, name, pointer) =>
      String(lookUp(kind, name, pointer, { type: 'string' })),
    );
  };

  return resolve(args, tool.parameters) as JsonObject;
}

function resultText(history: InternalMessage[], id: string, tool: Tool): string {
  const message = history.findLast((kept) => kept.role === 'tool' && kept.tool_call_id === id);
  if (!message) throw new Error(`There is no earlier result with the id ${quote(id)}.`);
  const text = message.private?.whole ?? textOf(message.content);
  if (message.private?.whole === undefined && readsAsFailure(text))
    throw new Error(`The call ${quote(id)} failed, so it has no result to pass on.`);
  if (wasCut(text) || text === HIDDEN_RESULT)
    throw new Error(`The whole of the result ${quote(id)} is no longer at hand.`);
  // A tool that callers can watch might repeat it.
  if (message.private?.hidden && tool.policy.visibility !== 'name')
    throw new Error(`The result ${quote(id)} cannot be passed to this tool.`);
  return text;
}

/** Where nothing says that JSON is wanted, only an object or a list is taken for it: "42" stays text. */
function parseResult(text: string, jsonWanted: boolean): unknown {
  const parsed = tryParseExact(text);
  return parsed !== undefined && (jsonWanted || typeof parsed === 'object') ? parsed : text;
}

const asText = (value: unknown) => (typeof value === 'string' ? value : stringifyExact(value));
