import { Refusal } from '../protocol/refusal.ts';
import type { Minute, Reservation, Standing } from '../store/usage-store.ts';

const MINUTE_MS = 60_000;
const USUAL_CALL_TOKENS = 4096;

/** Per owner, across all nodes. 0 is no limit. */
export interface Quotas {
  runsPerMinute: number;
  concurrentRuns: number;
  tokensPerDay: number;
}

const limitReached = (message: string, waitMs = 0) =>
  new Refusal('limit_reached', message, { retry_after: Math.max(1, Math.ceil(waitMs / 1000)) });

/** The owner's minute with one more request in it. Throws where that is one too many. */
export const countRequest = (minute: Minute, now: number, quotas: Quotas): Minute =>
  checkMinute(withOneMore(minute, now), now, quotas);

export function withOneMore(minute: Minute, now: number): Minute {
  return isCurrent(minute, now) ? { start: minute.start, runs: minute.runs + 1 } : { start: now, runs: 1 };
}

/** Throws where the minute has more requests than it may. */
export function checkMinute(minute: Minute, now: number, { runsPerMinute }: Quotas): Minute {
  if (isCurrent(minute, now) && minute.runs > (runsPerMinute || Infinity))
    throw limitReached(`At most ${runsPerMinute} runs may start in a minute.`, minute.start + MINUTE_MS - now);
  return minute;
}

/** A minute that has yet to begin was counted before the clock was set back. */
const isCurrent = ({ start }: Minute, now: number) => start <= now && now < start + MINUTE_MS;

/** What a new run holds until it reserves for its first model call. */
export const tokensToAdmit = (maxTokens = Infinity): number => Math.min(maxTokens, USUAL_CALL_TOKENS);

/** Throws unless the owner may have one more run going. */
export function checkStanding(standing: Standing, now: number, quotas: Quotas): void {
  // Calls reserve for the worst case, and mostly give nearly all of it back. A new run can wait for that.
  const tokensReserved = Math.min(standing.tokensReserved, standing.activeRuns * USUAL_CALL_TOKENS);
  const tokens = judgeReservation({ ...standing, tokensReserved }, quotas);
  if (tokens === 'spent')
    throw limitReached(`Today's ${quotas.tokensPerDay} tokens are spent.`, standing.resetsAt - now);
  if (tokens === 'held') throw limitReached("What is left of today's tokens is set aside for runs under way.");
  if (standing.activeRuns >= (quotas.concurrentRuns || Infinity))
    throw limitReached(`At most ${quotas.concurrentRuns} runs may go at once.`);
}

/** A model call may start while anything is left, so the day's limit is overshot by one call at most. */
export function judgeReservation({ tokensUsed, tokensReserved }: Standing, { tokensPerDay }: Quotas): Reservation {
  const limit = tokensPerDay || Infinity;
  if (tokensUsed >= limit) return 'spent';
  return tokensUsed + tokensReserved >= limit ? 'held' : 'granted';
}
