import { parseCallId } from '../../src/protocol/call-ids.ts';
import type { ChatRequest } from '../../src/protocol/chat-request.ts';
import { Refusal } from '../../src/protocol/refusal.ts';
import { isObject } from '../../src/support/json.ts';
import { chatRequestOf } from './fields.ts';

// What the AI SDK and AG-UI share: settings under a front end's own names, and refusals that use those names.

/** A value for a field of `/chat`, and where the client put it. */
export interface Setting {
  field: string;
  value: unknown;
  place: string;
}

/** A front end's request in this server's terms, with what is needed to speak of it in the client's. */
export interface Translation {
  /** Of two for one field, the later counts. */
  settings: Setting[];
  /** What each of the client's messages has become. */
  messages: object[][];
  /** The calls that the request approves or denies, and where it does so. */
  answers: { place: string; callIds: string[] };
}

/** assistant-ui's `callSettings` and `config`, and the `toolChoice` with which CopilotKit asks for suggestions. */
const ALIASES = new Map([
  ['maxTokens', 'max_tokens'],
  ['maxOutputTokens', 'max_tokens'],
  ['temperature', 'temperature'],
  ['topP', 'top_p'],
  ['presencePenalty', 'presence_penalty'],
  ['frequencyPenalty', 'frequency_penalty'],
  ['seed', 'seed'],
  ['modelName', 'model'],
  ['reasoningEffort', 'thinking'],
  ['toolChoice', 'tool_choice'],
]);

/** The entries of an object, each taken as the field of its name. `prefix` is the object's place. */
export function settingsIn(given: unknown, prefix = ''): Setting[] {
  const entries = Object.entries(isObject(given) ? given : {}).filter(([, value]) => value !== null);
  return entries.map(([field, value]) => ({ field, value, place: prefix + field }));
}

/** The entries of an object that are a front end's names for fields. */
export function aliasesIn(given: unknown, prefix: string): Setting[] {
  return settingsIn(given, prefix).flatMap(({ field: alias, value, place }) => {
    const field = ALIASES.get(alias);
    return field ? { field, value: field === 'thinking' && value === 'none' ? false : value, place } : [];
  });
}

/** What a page tells the model about itself. */
export const contextFrom = (lines: string[]): string | undefined =>
  lines.length > 0 ? ['[Context from the application]', ...lines].join('\n') : undefined;

export function translatedRequest({ settings, messages }: Translation): ChatRequest {
  const request = chatRequestOf(
    Object.fromEntries(settings.map(({ field, value }) => [field, value])),
    messages.flat(),
  );
  if (request.messages?.length === 0 && request.parent_message_id === undefined)
    throw new Refusal('invalid_request', 'messages: there is none to answer.');
  return request;
}

/** A refusal's clauses begin with the field that they are about, and one about an answer names its step. */
const NAME = /(?<=^|; )(messages\[\d+\][\w.[\]]*|[a-z_]+(?=[:.[]| cannot | needs | names | is ))|\bstep-\d+/g;

/** Does the work, and has any refusal name what the client sent. */
export async function inClientsWords<T>(translation: Translation, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const places = placesOf(translation);
    // The inside of a message has another shape for the client.
    const message = error.message.replace(NAME, (name) => places.get(name.replace(/\].*/, ']')) ?? name);
    throw new Refusal(error.code, message, error.details);
  }
}

function placesOf({ settings, messages, answers }: Translation): Map<string, string> {
  // A stored conversation takes only the last of the messages, and numbers them afresh.
  const isStored = settings.some(({ field }) => field === 'conversation_id');
  const origins = messages.flatMap((made, at) => made.map(() => (isStored ? 'messages' : `messages[${at}]`)));
  return new Map([
    ...settings.map(({ field, place }) => [field, place] as const),
    ...origins.map((place, at) => [`messages[${at}]`, place] as const),
    ...answers.callIds.map((id) => [parseCallId(id)?.stepId ?? id, id] as const),
    ['answers', answers.place],
  ]);
}
