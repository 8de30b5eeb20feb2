/** A refusal, a failed run, or a server that stayed out of reach (`connection_lost`). */
export class StepstreamError extends Error {
  readonly code: string;
  /** The HTTP status, for a refusal. */
  readonly status: number | undefined;
  /** A refusal's `details`, or the data of a run's `error` event. */
  readonly details: object;

  constructor(code: string, message: string, status?: number, details: object = {}) {
    super(message);
    this.name = 'StepstreamError';
    this.code = code;
    this.status = status;
    this.details = details;
  }
}

export const connectionLost = (): StepstreamError =>
  new StepstreamError('connection_lost', 'The server cannot be reached.');
