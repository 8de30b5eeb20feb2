import type { Sampling } from '../src/model/provider.ts';
import type { ThinkingLevel } from '../src/protocol/chat-request.ts';
import type { JsonObject } from '../src/support/json.ts';

/** How some of a vendor's models are told to think. The first rule that matches the model applies. */
export interface ThinkingRule {
  models?: RegExp;
  /** The default is `low`, `medium` and `high`. */
  levels?: readonly ThinkingLevel[];
  /** The request's fields; `undefined` where these models take no such setting. */
  on?: (level: ThinkingLevel) => JsonObject;
  off?: JsonObject;
}

/** What a provider's own list says of a model. Whatever it does not say is left to the tables. */
export interface ListedModel {
  name: string;
  /** Other names that reach it. `*` is any. */
  aliases?: string[];
  contextWindow?: number;
  maxOutput?: number;
  takesImages?: boolean;
  takesPdf?: boolean;
  takesTools?: boolean;
  thinks?: boolean | 'always';
  levels?: ThinkingLevel[];
  /** The values that Claude takes as `thinking.type`. */
  thinkingTypes?: string[];
}

/** Where a vendor departs from Chat Completions as most servers speak it. */
export interface Quirks {
  /** Without rules, the model is taken for one of OpenAI's, by its name. */
  thinking?: ThinkingRule[];
  /** Its models think unless told not to, and then take neither sampling settings nor a forced tool choice. */
  rigidWhileThinking?: boolean;
  /**
   * Which reasoning text goes back with an assistant message. By default, what came as `reasoning_content`.
   * `required`: that field is on every one, empty if need be. `reasoning`: also what came under that name.
   * `parts`: it comes and goes as a part of the content.
   */
  returnsReasoning?: 'never' | 'required' | 'reasoning' | 'parts';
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
  /** It drops references from a tool's schema, and with them `const`. */
  dropsReferences?: boolean;
  /** Settings that it refuses, or takes and does nothing with. */
  lacks?: (keyof Sampling)[];
  seedField?: 'random_seed';
  /** It takes a system message in the middle of the history, and `prompt_cache_key`. */
  isOpenAi?: boolean;
  /** It passes cache marks on to Claude, and keeps a session on one upstream. */
  routes?: boolean;
  /** Every model is a Claude, whatever its deployment is called. */
  onlyClaude?: boolean;
  maxTokensField?: 'max_completion_tokens';
  refusesStreamOptions?: boolean;
  nineCharacterCallIds?: boolean;
  /** Its chat templates may refuse two messages of one role in a row. */
  alternatingRoles?: boolean;
  refusesUserAfterTool?: boolean;
  /** The models that take no images. */
  textOnly?: RegExp;
  refusesImageAddresses?: boolean;
  refusesGif?: boolean;
  /** The type of part that carries a PDF, where it is not `file`. */
  pdf?: 'image_url' | 'document_url' | 'refused';
  /** Of the model that is being called. */
  listed?: ListedModel;
}
