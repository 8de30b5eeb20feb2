import { partsOf } from '../model/price.ts';
import type { RunStatus } from '../protocol/events.ts';
import type { Logged } from './entries.ts';
import { type MadeAttempt, type RunState, tokensOf } from './state.ts';
import { statusAfter } from './views.ts';

// What a run adds to the ledger. It has names and numbers, and no text.

/** The kinds of tokens that have a price do not overlap, and add up to `tokens`. */
export const COUNTS = [
  'runs',
  'failed_runs',
  'cancelled_runs',
  'model_calls',
  'tokens',
  'fresh_tokens',
  'cached_tokens',
  'short_cache_write_tokens',
  'long_cache_write_tokens',
  'completion_tokens',
  'reasoning_tokens',
  'cost',
  'unpriced_tokens',
  'estimated_tokens',
  'timed_calls',
  'first_token_ms',
] as const;

export type Counts = Record<(typeof COUNTS)[number], number>;

const NO_COUNTS = Object.fromEntries(COUNTS.map((name) => [name, 0])) as Counts;

export const noCounts = (): Counts => ({ ...NO_COUNTS });

export function addCounts(sum: Counts, more: Partial<Counts>, sign = 1): Counts {
  for (const name of COUNTS) sum[name] += sign * (more[name] ?? 0);
  return sum;
}

/** All that a run has used up to some time, and the agent and model that it had then. */
export interface Spending {
  at: number;
  agent?: string;
  model: string;
  ending?: RunStatus;
  /** Its own attempts that used tokens. Each descendant has a spending of its own. */
  calls: MadeAttempt[];
}

export interface Line {
  agent?: string;
  model: string;
  counts: Counts;
}

const usedTokens = (attempt: MadeAttempt) => tokensOf(attempt) > 0;

export const spendingOf = ({ spec, model, attempts }: RunState, at: number, ending?: RunStatus): Spending => ({
  at,
  agent: spec.agent,
  model,
  ending,
  calls: attempts.filter(usedTokens),
});

/** The same from a log, for a run that no driver has booked. It needs no fold, so a log of any size can pass by. */
export function noteEntry(spending: Spending, entry: Logged): void {
  const news = entry.type === 'inbox.read' ? entry.item : entry;
  spending.at = entry.at;
  if ('spec' in news && news.spec) Object.assign(spending, { agent: news.spec.agent, model: news.spec.model });
  if (entry.type === 'run.ended') spending.ending = statusAfter(entry.outcome);
  if (!('attempt' in entry)) return;
  const { open, ...attempt } = entry.attempt;
  if (entry.type !== 'summary.attempted') spending.model = attempt.model;
  if (usedTokens(attempt)) spending.calls.push({ ...attempt, agent: spending.agent });
}

/** What is new since `bookedCalls` of the calls were booked, by agent and model. Without that, the run itself is new. */
export function linesOf({ agent, model, ending, calls }: Spending, bookedCalls: number | undefined): Line[] {
  const lines: Line[] = [];
  const add = (agent: string | undefined, model: string, counts: Partial<Counts>) => {
    const line = lines.find((each) => each.agent === agent && each.model === model);
    if (line) addCounts(line.counts, counts);
    else lines.push({ agent, model, counts: addCounts(noCounts(), counts) });
  };
  for (const call of calls.slice(bookedCalls)) add(call.agent, call.model, countsOf(call));
  if (bookedCalls === undefined) add(agent, model, { runs: 1 });
  if (ending === 'failed') add(agent, model, { failed_runs: 1 });
  if (ending === 'cancelled') add(agent, model, { cancelled_runs: 1 });
  return lines;
}

function countsOf(call: MadeAttempt): Partial<Counts> {
  const { fresh, cached, shortWrites, longWrites } = partsOf(call.tokens);
  const tokens = tokensOf(call);
  return {
    model_calls: 1,
    tokens,
    fresh_tokens: fresh,
    cached_tokens: cached,
    short_cache_write_tokens: shortWrites,
    long_cache_write_tokens: longWrites,
    completion_tokens: call.tokens.completion,
    reasoning_tokens: call.tokens.reasoning,
    cost: call.cost,
    unpriced_tokens: call.cost === undefined ? tokens : 0,
    estimated_tokens: call.estimated ? tokens : 0,
    timed_calls: call.firstTokenMs === undefined ? 0 : 1,
    first_token_ms: Math.round(call.firstTokenMs ?? 0),
  };
}
