import { inspect } from 'node:util';

/** The operator's mistake. It stops start-up, and its message alone is printed. */
export class ConfigError extends Error {}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  return typeof error === 'string' ? error : inspect(error, { depth: 2, breakLength: Infinity });
}

/** When each of a host's addresses fails, Node gathers the errors in one that has no message. */
export const causeOf = (error: unknown): string => messageOf(error instanceof AggregateError ? error.errors[0] : error);

/** Ends a switch: a case that is missing fails to compile. */
export function unreachable(value: never): never {
  throw new Error(`Unexpected value: ${JSON.stringify(value)}`);
}

/** All that may be told of an error whose message could hold a key. */
export const errorName = (error: unknown): string => (error instanceof Error ? error.name : 'a value');
