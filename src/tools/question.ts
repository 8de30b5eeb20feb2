import { isObject, type JsonObject } from '../support/json.ts';

/** What a tool that has started needs from the run's owner. */
export type Question =
  | { kind: 'input'; message: string; schema: JsonObject }
  /** With `connection`, the wait also ends when the owner signs in to the source of that name. */
  | { kind: 'sign_in'; url: string; message?: string; connection?: string };

/** `content` fits the question's schema, and has its defaults. */
export type QuestionAnswer = { action: 'accept'; content?: JsonObject } | { action: 'decline' | 'cancel' };

export interface SuspensionOptions {
  /** Any JSON. It is stored in the log, and callers never see it. */
  state?: unknown;
  /** The tool runs again after a refusal too. Otherwise the call then ends as `denied`. */
  hearsRefusal?: boolean;
  /** With a question's `connection`: the owner's grant that was not enough. Any other ends the wait. */
  refusedGrant?: string;
}

/**
 * What a tool throws to make its call wait. Nothing of it stays in memory: once there is an answer, the tool is run
 * again, on any node, with `context.resumed`. So by throwing this it says that running again repeats no side effect.
 */
export class Suspension extends Error {
  readonly question: Question;
  readonly options: SuspensionOptions;

  constructor(question: Question, options: SuspensionOptions = {}) {
    super('The call waits for an answer.');
    this.question = question;
    this.options = options;
  }
}

/** An answer to a form, with the default of each field that it leaves out. */
export function withDefaults({ properties }: JsonObject, content: JsonObject): JsonObject {
  const defaults = Object.entries(isObject(properties) ? properties : {}).flatMap(([name, field]) =>
    isObject(field) && field.default != null ? [[name, field.default]] : [],
  );
  return { ...Object.fromEntries(defaults), ...content };
}
