import type { ModelOutcome, ModelRequest, TokenCounts } from '../model/provider.ts';
import type { Done, Progress, RunError } from '../protocol/events.ts';
import type { Message, ProviderState } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { CallResult } from '../tools/result.ts';

// These types are the stored format: what one release wrote, every later one must read.
export const LOG_FORMAT = 1;

/** A request with its defaults filled in and its names resolved. It holds no secret. */
export interface RunSpec
  extends Pick<ModelRequest, 'system' | 'temperature' | 'maxTokens' | 'thinking' | 'toolChoice'> {
  model: string;
  tools: string[];
  /** Tool sources that were asked for while they were down. */
  unavailable?: string[];
  context?: JsonObject;
  references?: boolean;
  maxIterations: number;
  onMaxIterations: 'error' | 'answer';
}

export interface RunStart {
  type: 'run.started';
  format: number;
  owner: string;
  claims?: JsonObject;
  spec: RunSpec;
  input: Message[];
}

export interface RunFailure {
  code: RunError['code'];
  message: string;
  retryable: boolean;
  requestId?: string;
}

export type Outcome = { reason: Exclude<Done['stop_reason'], 'paused'> } | { failure: RunFailure };

/** One attempt at a model call, however it ended. */
export interface Attempt {
  model: string;
  tokens: TokenCounts;
  estimated?: true;
  requestId?: string;
  durationMs: number;
  /** The steps that were still open, and what they held. */
  open: { step: number; content: string }[];
}

/** The entries that end a driver's work. They are written only if the inbox is empty. */
export type Settlement = { type: 'run.ended'; outcome: Outcome };

export type Entry =
  | RunStart
  | { type: 'run.recovered' }
  | { type: 'run.stopping'; outcome: Outcome }
  | { type: 'inbox.read'; item: InboxItem }
  | { type: 'notice'; code: string; content: string }
  | { type: 'text.opened'; kind: 'thinking' | 'text' }
  | { type: 'text.closed'; step: number; content: string }
  | { type: 'call.opened'; id: string; name: string; hidden?: true }
  | { type: 'model.finished'; attempt: Attempt; finish: ModelOutcome['finish']; state?: ProviderState }
  | { type: 'model.stopped'; attempt: Attempt }
  | { type: 'model.discarded'; attempt: Attempt }
  | { type: 'call.started'; step: number; repeatable: boolean }
  | { type: 'call.progressed'; step: number; progress: Progress }
  | { type: 'call.finished'; step: number; result: CallResult }
  | Settlement;

/** An entry with the time at which it was made. */
export type Logged<Kind = Entry> = Kind & { at: number };

/** What anyone but the run's driver has to say to it. */
export type InboxItem = { type: 'cancel' };
