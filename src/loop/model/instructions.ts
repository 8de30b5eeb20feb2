import type { InternalMessage } from '../../log/entries.ts';
import type { RunState } from '../../log/state.ts';
import type { Note } from '../../model/history.ts';
import type { JsonObject } from '../../support/json.ts';
import { referenceInstructions } from '../calls/references.ts';

// What the server itself tells the model. In a conversation, whatever may differ from one turn to the next is a note
// at the end of the prompt: in the system prompt, a change would lose the cache of the whole history.

const SCHEMA_LEAD = 'Your final answer to this request must be one JSON value';
const SCHEMA_RULES = 'with no other text and no code fence. This does not apply to tool calls that you make first.';
const SAME_SCHEMA = `Again, your final answer must be one JSON value that fits the last JSON Schema above, ${SCHEMA_RULES}`;

export const ANSWER_NOW =
  "You can make no more tool calls until the user's next message. Answer now, with what you have.";

/** Said beside a native format too: its adapted copy may say less than the original, and a server may ignore it. */
const schemaInstruction = (schema: JsonObject) =>
  `${SCHEMA_LEAD} that fits this JSON Schema, ${SCHEMA_RULES}\n${JSON.stringify(schema)}`;

/** The texts of the system prompt. */
export function standingInstructions({ spec, conversation }: RunState): string[] {
  const references = spec.references && referenceInstructions(conversation ? {} : spec.context);
  const schema = !conversation && spec.responseSchema && schemaInstruction(spec.responseSchema);
  const ofTools = (!conversation && spec.toolInstructions) || [];
  return [spec.system, spec.added?.system, ...ofTools, references, schema].flatMap((text) => text || []);
}

/** The notes that the model has not had in this run, or that have been summarised away. */
export function dueNotes({ spec, conversation, messages }: RunState, history: InternalMessage[]): string[] {
  if (!conversation || !(spec.references || spec.responseSchema || spec.toolInstructions)) return [];
  const given = notesIn(history.slice(Math.max(0, history.length - messages.length)));
  const earlier = notesIn(history);
  const isCurrent = (text: string) => earlier.findLast((note) => note.startsWith(text.split('\n', 1).join())) === text;
  const due = spec.toolInstructions?.filter((text) => !isCurrent(text)) ?? [];

  const names = spec.references ? Object.keys(spec.context ?? {}).sort() : [];
  const variables = `These variables can be passed to tools: ${names.map((name) => `{{context:${name}}}`).join(', ')}.`;
  if (names.length > 0 && !given.includes(variables)) due.push(variables);

  if (spec.responseSchema) {
    const whole = schemaInstruction(spec.responseSchema);
    const isKnown = earlier.findLast((note) => note.startsWith(SCHEMA_LEAD)) === whole;
    if (!isKnown) due.push(whole);
    else if (!given.includes(whole) && !given.includes(SAME_SCHEMA)) due.push(SAME_SCHEMA);
  }
  return due;
}

/** Puts each note back before the answer that followed it, and the new ones at the end. */
export function withNotes(history: InternalMessage[], due: string[]): (InternalMessage | Note)[] {
  const noteOf = (content: string): Note => ({ role: 'note', content });
  const noted: (InternalMessage | Note)[] = [];
  for (const message of history) {
    if (message.private?.notes) noted.push(...message.private.notes.map(noteOf));
    noted.push(message);
  }
  return due.length > 0 ? [...noted, ...due.map(noteOf)] : noted;
}

const notesIn = (messages: InternalMessage[]) => messages.flatMap((message) => message.private?.notes ?? []);
