import type { AssistantMessage, ModelRequest, ResultMessage } from '../../src/model/provider.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';
import { Prefix } from '../anthropic/prefix.ts';
import { arrange, type Piece } from '../shared/layout.ts';
import { asList, asObject, asSendable, asSendableJson, parseObject } from '../shared/loose-json.ts';
import type { PartWriter } from './media.ts';
import type { Traits } from './model.ts';

export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string | JsonObject[];
}

/** `origin` is what reasoning is valid under: its model, and for Claude also everything that came before it. */
export function toPrompt(
  { model, system, messages }: ModelRequest,
  tools: unknown,
  { isClaude }: Traits,
  write: PartWriter,
): { prompt: Message[]; origin: () => string } {
  const prompt: Message[] = system?.trim() ? [{ role: 'system', content: system }] : [];
  const prefix = new Prefix();
  prefix.add([model, system, tools]);
  const origin = () => (isClaude ? prefix.fingerprint() : model);
  const toolNames = new Map<string, string>();

  function add(role: Message['role'], content: JsonObject[]): void {
    if (content.length === 0) return;
    prefix.add([role, content]);
    const last = prompt.at(-1);
    // Gemini wants the results of parallel calls in one turn, and Converse wants roles to alternate.
    if (last?.role === role && Array.isArray(last.content)) last.content = [...last.content, ...content];
    else prompt.push({ role, content });
  }

  for (const message of messages) {
    if (message.role === 'tool') add('tool', [toResult(message, toolNames.get(message.callId), write)]);
    else if (message.role === 'user')
      add(
        'user',
        message.parts.map((part) => write(part, 'message')),
      );
    else {
      for (const { id, name } of message.calls) toolNames.set(id, name);
      add('assistant', toAssistantParts(message, origin));
    }
  }
  return { prompt, origin };
}

function toResult({ callId, text, media }: ResultMessage, toolName: string | undefined, write: PartWriter): JsonObject {
  const parts = [...(text.trim() ? [{ type: 'text', text }] : []), ...media.map((part) => write(part, 'result'))];
  const output = media.length > 0 ? { type: 'content', value: parts } : { type: 'text', value: text };
  return { type: 'tool-result', toolCallId: callId, toolName, output };
}

function toAssistantParts(message: AssistantMessage, origin: () => string): JsonObject[] {
  const state = asObject(message.state);
  const stillHolds = state.origin !== undefined && state.origin === origin();
  const layout = asList(state.parts).filter((slot) => stillHolds || !asObject(slot).reasoning);
  return arrange(message, layout).flatMap(toAssistantPart);
}

/** Each part is built anew, because a caller may have put anything in `state`. */
function toAssistantPart(piece: Piece): JsonObject[] {
  if (piece.type === 'text') return [{ type: 'text', text: piece.text, ...optionsOf(piece.slot) }];
  if (piece.type === 'reasoning')
    return [{ type: 'reasoning', text: asSendable(piece.reasoning.text), ...optionsOf(piece.reasoning) }];
  if (piece.type === 'call') {
    const { id: toolCallId, name: toolName, arguments: json } = piece.call;
    return [{ type: 'tool-call', toolCallId, toolName, input: parseObject(json), ...optionsOf(piece.slot) }];
  }
  const { type, id, name, input, result = null, isError, kind } = piece.hosted;
  const options = optionsOf(piece.hosted);
  const call = { type, toolCallId: asSendable(id), toolName: asSendable(name), ...options };
  if (type === 'tool-call') return [{ ...call, input: asObject(input), providerExecuted: true }];
  if (type === 'tool-result') return [{ ...call, output: { type: isError ? 'error-json' : 'json', value: result } }];
  if (type === 'custom') return [{ type, kind: asSendable(kind), ...options }];
  return type === 'text' ? [{ type, text: '', ...options }] : [];
}

function optionsOf(slot: Readonly<JsonObject> | undefined): JsonObject {
  const vendors = Object.entries(asSendableJson(slot?.metadata)).filter(([, fields]) => isObject(fields));
  return vendors.length > 0 ? { providerOptions: Object.fromEntries(vendors) } : {};
}
