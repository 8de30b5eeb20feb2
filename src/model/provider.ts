import type { Part } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';

/** One address that serves models. Whatever is peculiar to its vendor stays behind this interface. */
export interface Provider {
  readonly name: string;
  /** Models worth offering in a picker, the default first. Callers may name any other. */
  readonly models: readonly string[];
  /** The most tools that one request may carry, where the API has such a limit. */
  readonly maxTools?: number;
  /** How many tokens a prompt for this model may have, where that is known. */
  contextWindow?(model: string): number | undefined;
  /**
   * Makes one attempt at a model call; retries are the loop's business.
   * Resolves when the answer is complete, and otherwise rejects with a `ProviderError`.
   * On abort it closes its socket, says no more to the sink, and rejects at once.
   */
  call(request: ModelRequest, sink: ModelSink, signal: AbortSignal): Promise<ModelOutcome>;
}

export interface ModelRequest {
  /** Without the provider's prefix. */
  model: string;
  system?: string;
  messages: readonly ModelMessage[];
  tools: readonly ModelTool[];
  /** Always `auto` when there are no tools. */
  toolChoice: 'auto' | 'none' | 'required' | { name: string };
  temperature?: number;
  maxTokens?: number;
  thinking?: boolean | 'low' | 'medium' | 'high';
  /**
   * The final answer is to be JSON that fits this schema of the caller's. The provider asks for that by its API's own
   * means where it can, and otherwise in words. The loop checks what comes.
   */
  responseSchema?: JsonObject;
}

export interface ModelTool {
  /** Unique, and matches `^[A-Za-z_][\w-]{0,63}$`. */
  name: string;
  description: string;
  /** The tool's own JSON Schema: the same object on every call, so adaptations can be cached by identity. */
  parameters: JsonObject;
}

/**
 * History as `modelView` leaves it: it starts with a user message and does not end with an assistant's;
 * no message or text is blank; every string is well-formed; and the calls of an assistant message
 * are followed directly by one result each, in the same order. Two user or assistant messages may be adjacent.
 */
export type ModelMessage = UserMessage | AssistantMessage | ResultMessage;

export interface UserMessage {
  role: 'user';
  parts: Part[];
}

export interface AssistantMessage {
  role: 'assistant';
  /** Empty only beside calls. */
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
  media: Exclude<Part, { type: 'text' }>[];
}

/** Receives an answer as it arrives. Every method is synchronous, and an empty delta is ignored. */
export interface ModelSink {
  thinking(delta: string): void;
  text(delta: string): void;
  /** Returns the handle for this call's arguments. The id may be empty or used before; the loop mends that. */
  openCall(id: string, name: string): number;
  callArguments(call: number, delta: string): void;
  /** The counts so far, replacing earlier ones. `final` says that the provider has counted the whole answer. */
  usage(counts: TokenCounts, final: boolean): void;
  requestId(id: string): void;
  /** A setting was left out, because this API cannot take it. `reason` is a sentence for people. */
  settingIgnored(setting: string, reason: string): void;
  /** A real event that carried no delta. Pings and comments are not real: they must not hold off the stall timer. */
  alive(): void;
}

export interface TokenCounts {
  /** Cached tokens included. */
  prompt: number;
  /** Reasoning tokens included. */
  completion: number;
  cached?: number;
  reasoning?: number;
}

export interface ModelOutcome {
  /** `stop` also when the model stopped to call tools. */
  finish: 'stop' | 'length' | 'refusal';
  /**
   * JSON that the provider wants back with this message. Callers see it, so it holds no tool arguments,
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

  constructor(
    code: ProviderErrorCode,
    message: string,
    options: { retryable?: boolean; retryAfterMs?: number; contextWindow?: number } = {},
  ) {
    super(message);
    this.code = code;
    this.retryable = options.retryable ?? (code === 'rate_limited' || code === 'provider_unavailable');
    this.retryAfterMs = options.retryAfterMs;
    this.contextWindow = options.contextWindow;
  }
}
