import type { Progress } from '../protocol/events.ts';
import type { JsonObject } from '../support/json.ts';

/** Something that a model can call, wherever it comes from. */
export interface Tool {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema for the arguments. */
  readonly parameters: JsonObject;
  readonly policy: ToolPolicy;
  validate(args: JsonObject): Validation | Promise<Validation>;
  /** Gets the value that `validate` returned. Whatever it returns or throws becomes the call's result. */
  execute(args: unknown, context: ToolContext): unknown;
}

export type Validation = { valid: true; value: unknown } | { valid: false; problems: string[] };

export interface ToolPolicy {
  /** Safe to run again after a crash. */
  repeatable?: boolean;
  timeoutMs?: number;
}

export interface ToolContext {
  /** Fires when the run is cancelled or the call times out. */
  signal: AbortSignal;
  /** Who started the run. */
  owner: string;
  /** The same on every attempt at this call. Pass it on to whatever has the side effect. */
  idempotencyKey: string;
  /** Shows on the call's step. */
  progress(report: string | Progress): void;
}

export const DEFAULT_TOOL_TIMEOUT_MS = 60_000;
