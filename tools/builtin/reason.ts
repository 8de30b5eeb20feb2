import { messageOf } from '../../src/support/errors.ts';

/** When each of a host's addresses fails, Node gathers the errors in one that has no message. */
export const reasonOf = (error: unknown) => messageOf(error instanceof AggregateError ? error.errors[0] : error);
