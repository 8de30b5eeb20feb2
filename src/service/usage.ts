import { addCounts, type Counts, noCounts } from '../log/booking.ts';
import { badCursor } from '../protocol/pages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Dimension, Grouping, Overview, OverviewQuery, Totals, UsagePage, UsageQuery } from '../protocol/usage.ts';
import { SPANS } from '../store/ledger-rows.ts';
import type { LedgerStore, Selection, Sum } from '../store/ledger-store.ts';
import { clock } from '../support/clock.ts';

/** A whole number of days, after any time that a query can name. */
const END_OF_TIME = 3_000_000 * SPANS.day;
/** The order in which rows are sorted by their groups. */
const GROUPINGS: Grouping[] = ['month', 'day', 'owner', 'agent', 'model'];

const MAX_HOURLY_MS = 3 * SPANS.day;
const MAX_POINTS = 750;
const MAX_SERIES = 8;
/** Leaders come in a rough order, so more are added up than will be shown. */
const CANDIDATES = 12;

type Name = string | null;

/** Counts by the start of their hour or day. */
type Plot = Map<number, Counts>;

/** Reports from the ledger. */
export class UsageReports {
  readonly #ledger: LedgerStore;

  constructor(ledger: LedgerStore) {
    this.#ledger = ledger;
  }

  /** One row for each group that has used anything. */
  async totals({ from = 0, to = END_OF_TIME, group_by = [], limit, cursor, ...names }: UsageQuery): Promise<UsagePage> {
    const after = cursor === undefined ? '' : parseCursor(cursor);
    const state = await this.#ledger.catchUp();
    const groupings = GROUPINGS.filter((grouping) => group_by.includes(grouping));
    const groups = groupings.map((grouping) => (grouping === 'month' ? 'day' : grouping));
    let rows = new Map<string, Counts>();
    const firstRows = () => [...rows].sort(([a], [b]) => (a < b ? -1 : 1)).slice(0, limit + 1);
    let lastKey: string | undefined;
    for await (const page of this.#ledger.sums({ ...names, from, to }, groups)) {
      for (const sum of page) {
        const key = JSON.stringify(Object.fromEntries(groupings.map((grouping) => [grouping, groupOf(sum, grouping)])));
        if (key > after && key <= (lastKey ?? key)) rows.set(key, addCounts(rows.get(key) ?? noCounts(), sum));
      }
      // What falls behind the end of this page need not be kept.
      if (rows.size <= 2 * limit) continue;
      rows = new Map(firstRows());
      lastKey = [...rows.keys()].at(-1);
    }
    const found = firstRows();
    const [cursorKey] = (found.length > limit && found[limit - 1]) || [];
    return {
      data: found.slice(0, limit).map(([key, counts]) => Object.assign(JSON.parse(key), totalsOf(counts))),
      next_cursor: cursorKey ? Buffer.from(cursorKey).toString('base64url') : null,
      ...state,
    };
  }

  async overview({ owner, agent, model, split_by: split, ...period }: OverviewQuery): Promise<Overview> {
    const { from, to, interval, starts } = axisOf(period);
    const state = await this.#ledger.catchUp();
    const selection = { from, to, owner, agent, model };
    const isOfLeaders = split === 'owner' && owner === undefined;
    const plots = await this.#plots(selection, interval, isOfLeaders ? undefined : split);
    const whole = addPlots(new Map(), plots.values());
    const parts = isOfLeaders ? await this.#plotsOfLeaders(selection, interval) : plots;
    const largest = [...(split ? parts : [])]
      .map(([name, plot]) => ({ name, plot, tokens: sumOf(plot).tokens }))
      .sort((a, b) => b.tokens - a.tokens)
      .slice(0, MAX_SERIES);
    const rest = addPlots(
      addPlots(new Map(), [whole]),
      largest.map(({ plot }) => plot),
      -1,
    );
    const shown = (plot: Plot) => ({
      total: totalsOf(sumOf(plot)),
      points: starts.map((start) => ({
        at: new Date(start).toISOString(),
        ...totalsOf(plot.get(start) ?? noCounts()),
      })),
    });
    const { runs, failed_runs, cancelled_runs, model_calls } = sumOf(rest);
    const hasRest = split !== undefined && runs + failed_runs + cancelled_runs + model_calls > 0;
    return {
      from: new Date(from).toISOString(),
      to: new Date(to).toISOString(),
      interval,
      ...shown(whole),
      series: [
        ...largest.map(({ name, plot }) => ({ name, ...shown(plot) })),
        ...(hasRest ? [{ name: null, is_rest: true as const, ...shown(rest) }] : []),
      ],
      ...state,
    };
  }

  async #plots(selection: Selection, interval: Overview['interval'], split?: Dimension): Promise<Map<Name, Plot>> {
    const plots = new Map<Name, Plot>();
    for await (const page of this.#ledger.sums(selection, split ? [interval, split] : [interval])) {
      for (const sum of page) {
        const name = split ? groupOf(sum, split) : null;
        const plot: Plot = plots.get(name) ?? new Map();
        const { start = 0 } = sum;
        plots.set(name, plot.set(start, addCounts(plot.get(start) ?? noCounts(), sum)));
      }
    }
    return plots;
  }

  /** There may be too many owners to add them all up. */
  async #plotsOfLeaders(selection: Selection, interval: Overview['interval']): Promise<Map<Name, Plot>> {
    const plots = new Map<Name, Plot>();
    for (const owner of (await this.#ledger.leaders(selection)).slice(0, CANDIDATES))
      for (const plot of (await this.#plots({ ...selection, owner }, interval)).values())
        plots.set(owner === null ? null : String(owner), plot);
    return plots;
  }
}

function groupOf(sum: Sum, grouping: Grouping): Name {
  if (grouping === 'day' || grouping === 'month')
    return new Date(sum.start ?? 0).toISOString().slice(0, grouping === 'day' ? 10 : 7);
  // A program may have given the engine a number as an owner.
  return sum[grouping]?.toString() ?? null;
}

function parseCursor(cursor: string): string {
  const key = Buffer.from(cursor, 'base64url').toString();
  if (!/^\{".*\}$/s.test(key)) throw badCursor();
  return key;
}

/** The whole hours or days that cover a period. The default is the last 24 hours. */
function axisOf(period: Pick<OverviewQuery, 'from' | 'to' | 'interval'>) {
  const { to: end = Math.max(clock.now(), period.from ?? 0) + 1, from: start = end - SPANS.day } = period;
  const { interval = end - start <= MAX_HOURLY_MS + SPANS.hour ? 'hour' : 'day' } = period;
  const span = SPANS[interval];
  const [from, to] = [Math.floor(start / span) * span, Math.ceil(end / span) * span];
  const length = (to - from) / span;
  if (length > MAX_POINTS)
    throw new Refusal(
      'invalid_request',
      `from: the period has ${length} ${interval}s, and an overview may have ${MAX_POINTS}.`,
    );
  return { from, to, interval, starts: Array.from({ length }, (_, at) => from + at * span) };
}

function addPlots(sum: Plot, plots: Iterable<Plot>, sign = 1): Plot {
  for (const plot of plots)
    for (const [start, counts] of plot) sum.set(start, addCounts(sum.get(start) ?? noCounts(), counts, sign));
  return sum;
}

const sumOf = (plot: Plot): Counts => [...plot.values()].reduce((sum, counts) => addCounts(sum, counts), noCounts());

function totalsOf(counts: Counts): Totals {
  const { tokens, timed_calls, first_token_ms, cost, ...plain } = counts;
  return {
    ...plain,
    cache_write_tokens: counts.short_cache_write_tokens + counts.long_cache_write_tokens,
    prompt_tokens: tokens - counts.completion_tokens,
    total_tokens: tokens,
    cost: Math.max(0, Number(cost.toFixed(10))),
    first_token_ms: timed_calls > 0 ? Math.round(first_token_ms / timed_calls) : null,
  };
}
