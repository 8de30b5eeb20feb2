import { inMegabytes } from '../support/memory.ts';

export const REFUSAL_STATUS = {
  invalid_request: 400,
  invalid_json: 400,
  unknown_field: 400,
  unknown_tool: 400,
  unknown_model: 400,
  unknown_agent: 400,
  not_repeated: 400,
  unauthorized: 401,
  forbidden: 403,
  host_not_allowed: 403,
  origin_not_allowed: 403,
  agent_required: 403,
  field_locked: 403,
  input_denied: 403,
  not_found: 404,
  idempotency_mismatch: 409,
  conversation_busy: 409,
  run_not_paused: 409,
  already_answered: 409,
  nothing_to_undo: 409,
  body_too_large: 413,
  limit_reached: 429,
  internal: 500,
  sign_in_failed: 502,
  overloaded: 503,
  shutting_down: 503,
  auth_unavailable: 503,
  store_unavailable: 503,
  handed_over: 503,
  newer_release: 503,
  outcome_unknown: 503,
} as const;

type RefusalCode = keyof typeof REFUSAL_STATUS;

/** A request that was turned down before anything started. */
export class Refusal extends Error {
  readonly code: RefusalCode;
  readonly status: number;
  readonly details: Record<string, unknown>;

  constructor(code: RefusalCode, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.code = code;
    this.status = REFUSAL_STATUS[code];
    this.details = details;
  }
}

export const handedOver = (runId: string): Refusal =>
  new Refusal('handed_over', 'The run has been left to another process, and goes on. Follow it by its id.', {
    run_id: runId,
  });

export const noRoom = (details?: Refusal['details']): Refusal =>
  new Refusal('overloaded', 'This server has no memory to spare for that just now. Try again.', details);

export const isNotFound = (error: unknown): boolean => error instanceof Refusal && error.code === 'not_found';

export const shuttingDown = (): Refusal => new Refusal('shutting_down', 'This server is shutting down. Try again.');

export const requestTooLarge = (maxBytes: number): Refusal =>
  new Refusal(
    'body_too_large',
    `The request takes more than ${inMegabytes(maxBytes)} of memory, which is all that this server has for one.`,
  );

export const unauthorized = (message: string): Refusal => new Refusal('unauthorized', message);
