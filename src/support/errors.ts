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

/** Shorter texts are more likely the error's own words than a quotation. */
const SHORTEST_QUOTATION = 8;

/** Each word costs a search of what may be megabytes. */
const LONGEST_CHECKED_MESSAGE = 300;

/**
 * An error's message and stack, without any text of `secret` that they quote whole. Its other fields are left out:
 * an HTTP client's error has the request in them.
 */
export function forLog(error: unknown, secret?: unknown): Error {
  const texts = stringsIn(secret).filter(({ length }) => length >= SHORTEST_QUOTATION);
  const blanked = (text: string) =>
    texts.sort((a, b) => b.length - a.length).reduce((rest, each) => rest.replaceAll(each, '[withheld]'), text);
  const stack = error instanceof Error ? blanked(error.stack ?? '') : '';
  const cause = error instanceof Error && error.cause instanceof Error ? `: ${causeOf(error.cause)}` : '';
  return Object.assign(new Error(blanked(messageOf(error) + cause)), { stack });
}

/** A guard's error tends to quote just what it has found. So each word goes that is anywhere in `secret`. */
export function withoutWordsOf(secret: unknown, error: unknown): Error {
  const { message, stack = '' } = forLog(error, secret);
  const text = stringsIn(secret).join('\n').toLowerCase();
  const blanked = message
    .slice(0, LONGEST_CHECKED_MESSAGE)
    .replace(/\[withheld\]|[\p{L}\p{M}]{4,}|\p{N}+/gu, (word) =>
      text.includes(word.toLowerCase()) ? '[withheld]' : word,
    );
  const frames = stack.split('\n').filter((line) => line.startsWith('    at '));
  return Object.assign(new Error(blanked), { stack: [`${errorName(error)}: ${blanked}`, ...frames].join('\n') });
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value, JSON.stringify(value).slice(1, -1)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
