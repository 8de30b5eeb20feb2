import type { JsonObject } from '../src/support/json.ts';

export type Effort = 'low' | 'medium' | 'high';

/** How some of a vendor's models are told to think. The first rule that matches the model applies. */
export interface ThinkingRule {
  models?: RegExp;
  /** The request's fields; `undefined` where these models take no such setting. */
  on?: (effort: Effort) => JsonObject;
  off?: JsonObject;
}

/** Where a vendor departs from Chat Completions as most servers speak it. */
export interface Quirks {
  /** Without rules, the model is taken for one of OpenAI's, by its name. */
  thinking?: ThinkingRule[];
  /** Its models think unless told not to, and then take neither a temperature nor a forced tool choice. */
  rigidWhileThinking?: boolean;
  /**
   * Which reasoning text goes back with an assistant message. By default, what came as `reasoning_content`.
   * `required`: that field is on every one, empty if need be. `reasoning`: also what came under that name.
   */
  returnsReasoning?: 'never' | 'required' | 'reasoning';
  /** Stands in for the thought signature of a call that another model made. */
  placeholderSignature?: string;
  /** `unnamed`: it takes `required`, but no tool's name. */
  toolChoice?: 'ignored' | 'unnamed';
  maxTools?: number;
  /** `openai`: it takes an answer's schema beside tools, and has strict mode. By default, only without tools. */
  responseFormat?: 'openai' | 'refused';
  /** The most tokens in a prompt, by model. The first match applies. */
  contextWindows?: [models: RegExp, tokens: number][];
  /** It takes only an OpenAPI-like subset of JSON Schema, without references. */
  plainSchemas?: boolean;
  maxTokensField?: 'max_completion_tokens';
  refusesStreamOptions?: boolean;
  nineCharacterCallIds?: boolean;
  /** Its chat templates may refuse two messages of one role in a row. */
  alternatingRoles?: boolean;
  refusesUserAfterTool?: boolean;
  refusesImages?: boolean;
  /** The type of part that carries a PDF, where it is not `file`. */
  pdf?: 'image_url' | 'document_url' | 'refused';
}
