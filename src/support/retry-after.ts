import { clock } from './clock.ts';

/** The wait that a `Retry-After` header asks for, in seconds or with a date. */
export function retryAfterMs(value: string | null | undefined): number | undefined {
  if (!value) return undefined;
  const ms = Number.isNaN(Number(value)) ? Date.parse(value) - clock.now() : Number(value) * 1000;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
