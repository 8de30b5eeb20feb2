import type { ThinkingLevel } from '../protocol/chat-request.ts';
import type { Source } from '../protocol/events.ts';
import type { Part } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { Fillings } from '../support/slots.ts';
import type { Memo } from './memo.ts';

/** One address that serves models. Whatever is peculiar to its vendor stays behind this interface. */
export interface Provider {
  readonly name: string;
  /** Models worth offering in a picker, the default first. Callers may name any other. */
  readonly models: readonly string[];
  /** The most tools that one request may carry, where the API has such a limit. */
  readonly maxTools?: number;
  /** How many tokens a prompt for this model may have, where that is known. */
  contextWindow?(model: string): number | undefined;
  /** Whether a change of `toolChoice` costs this model its cached prompt. */
  cachesToolChoice?(model: string): boolean;
  /** Brings `models` and the windows up to date, if they are old. It never rejects, and no request waits for it. */
  discover?(): Promise<void>;
  /**
   * Makes one attempt at a model call; retries are the loop's business.
   * Resolves when the answer is complete, and otherwise rejects with a `ProviderError`.
   * On abort it closes its socket, says no more to the sink, and rejects at once.
   */
  call(request: ModelRequest, sink: ModelSink, signal: AbortSignal): Promise<ModelOutcome>;
}

export interface Sampling {
  temperature?: number;
  topP?: number;
  stop?: string[];
  seed?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  parallelToolCalls?: boolean;
  verbosity?: 'low' | 'medium' | 'high';
}

export interface ModelRequest extends Sampling {
  /** Without the provider's prefix. */
  model: string;
  system?: string;
  messages: readonly ModelMessage[];
  tools: readonly ModelTool[];
  /** Always `auto` when there are no tools of either kind. A name may be a hosted tool's. */
  toolChoice: 'auto' | 'none' | 'required' | { name: string };
  hostedTools?: readonly HostedTool[];
  maxTokens?: number;
  thinking?: boolean | ThinkingLevel;
  /**
   * The final answer is to be JSON that fits this schema. The prompt already says so in words, and the loop checks
   * what comes. A provider may add its API's own means.
   */
  responseSchema?: JsonObject;
  /** The operator's additions to the vendor's request. */
  options?: JsonObject;
  /** Absent where no later request will begin with this one. */
  cache?: CacheHints;
  /** The bytes for the slots in the data URLs of `messages`. An operator's own provider gets those filled, and never this. */
  files?: Fillings;
  /** Shared by a run's requests to one model. An operator's own provider never gets this. */
  memo?: Memo;
}

export interface CacheHints {
  /** Whether the next request may be more than a few minutes away: never, now and then, or always. */
  lifetime: 'short' | 'mixed' | 'long';
  /** Shared by the requests of one agent. Like `session`, it is to be hashed before a vendor sees it. */
  group: string;
  /** Shared by the requests of one conversation. */
  session: string;
}

/** A tool that the provider runs itself. */
export interface HostedTool {
  /** What the operator calls it. */
  name: string;
  /** The vendor's own tool object. */
  definition: JsonObject;
}

export interface ModelTool {
  /** Unique, and matches `^[A-Za-z_][\w-]{0,63}$`. */
  name: string;
  description: string;
  /** The tool's own JSON Schema: the same object on every call, so adaptations can be cached by identity. */
  parameters: JsonObject;
  /** In their place, for an API that takes no free-form object. */
  closedParameters?: JsonObject;
  /** The caller asks for the API's strict mode. The loop checks the arguments in any case. */
  strict?: true;
}

/**
 * History as `modelView` leaves it: it starts with a user message, and ends with an assistant's only after a `pause`;
 * no text is blank; every string is well-formed; and the calls of an assistant message
 * are followed directly by one result each, in the same order. Two user or assistant messages may be adjacent.
 */
export type ModelMessage = UserMessage | AssistantMessage | ResultMessage;

/** Text, a PNG, JPEG, GIF or WebP image, or a PDF. Any other file has become text. */
export type ModelPart = Exclude<Part, { type: 'file' }> | PdfPart;

export interface PdfPart {
  type: 'file';
  file: { filename?: string; file_data: string };
  /** To send in its place where a model takes no PDF. Absent where it has no text. */
  text?: string;
}

export interface UserMessage {
  role: 'user';
  parts: ModelPart[];
  /** A system message from the middle of the history. Its text is labelled, for APIs that have no role for it there. */
  isInstruction?: true;
}

export interface AssistantMessage {
  role: 'assistant';
  /** Empty only beside calls, or beside a `state` that has `hosted: true`. */
  text: string;
  calls: ModelCall[];
  /** The `ModelOutcome.state` of this message, if this same provider made it. It may have passed through a caller. */
  state?: unknown;
}

export interface ModelCall {
  /** Unique in the history, and matches `^[\w-]{1,40}$`. */
  id: string;
  /** In the form of `ModelTool.name`, though the tool may no longer be on offer. */
  name: string;
  /** The JSON text of an object. */
  arguments: string;
}

export interface ResultMessage {
  role: 'tool';
  callId: string;
  text: string;
  /** Images and files that came with the result. */
  media: Exclude<ModelPart, { type: 'text' }>[];
}

/** Receives an answer as it arrives. Every method is synchronous, and an empty delta is ignored. */
export interface ModelSink {
  thinking(delta: string): void;
  text(delta: string): void;
  /** Returns the handle for this call's arguments. The id may be empty or used before; the loop mends that. */
  openCall(id: string, name: string): number;
  callArguments(call: number, delta: string): void;
  /** Like `openCall`, for a tool that the provider runs itself. */
  openHostedCall(id: string, name: string): number;
  /** The call may be one of the answer before. */
  hostedResult(id: string, result: HostedResult): void;
  /** `start` and `end` count through all that this answer has given to `text`. */
  cite(source: Source): void;
  /** The counts so far, replacing earlier ones. `final` says that the provider has counted the whole answer. */
  usage(counts: TokenCounts, final: boolean): void;
  requestId(id: string): void;
  /** A setting was left out, because this API cannot take it. `reason` is a sentence for people. */
  settingIgnored(setting: string, reason: string): void;
  /** A real event that carried no delta. Pings and comments are not real: they must not hold off the stall timer. */
  alive(): void;
}

export interface HostedResult {
  content: string;
  success: boolean;
  sources?: Source[];
}

export interface TokenCounts {
  /** Tokens read from a cache, and written to one, included. */
  prompt: number;
  /** Reasoning tokens included. */
  completion: number;
  cached?: number;
  cacheWrites?: number;
  /** Of `cacheWrites`, those that are kept for an hour. */
  longCacheWrites?: number;
  reasoning?: number;
  /** What the provider says that the call cost, in dollars. */
  cost?: number;
}

export interface ModelOutcome {
  /** `stop` also when the model stopped to call tools. After a `pause`, it is asked to go on from this answer. */
  finish: 'stop' | 'length' | 'refusal' | 'pause';
  /**
   * JSON that the provider wants back with this message. Callers see it, so it holds no arguments of the server's tools,
   * and it refers to calls by position, since their ids may be changed.
   */
  state?: unknown;
}

export type ProviderErrorCode =
  | 'provider_auth'
  | 'provider_quota'
  | 'rate_limited'
  | 'provider_rejected'
  | 'provider_unavailable'
  | 'context_overflow';

/** Its message is shown to callers: it says what to do, and holds no key. */
export class ProviderError extends Error {
  readonly code: ProviderErrorCode;
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  /** The model's window, where a `context_overflow` named it. */
  readonly contextWindow: number | undefined;
  /** What is at fault: the `content` of the prompt, which a filter refused, or an `answer` that the message may quote. */
  readonly about: 'content' | 'answer' | undefined;

  constructor(
    code: ProviderErrorCode,
    message: string,
    options: { retryable?: boolean; retryAfterMs?: number; contextWindow?: number; about?: 'content' | 'answer' } = {},
  ) {
    super(message);
    this.code = code;
    this.retryable = options.retryable ?? (code === 'rate_limited' || code === 'provider_unavailable');
    this.retryAfterMs = options.retryAfterMs;
    this.contextWindow = options.contextWindow;
    this.about = options.about;
  }
}
