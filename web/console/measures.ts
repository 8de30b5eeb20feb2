import type { Totals } from '../../client/index.ts';
import { duration, money, NONE, percent, short, whole } from './format.ts';
import type { Column } from './parts.tsx';

/** One of the things that the console counts. */
export interface Measure {
  name: string;
  /** `null` where there is nothing to take a mean or a share of. */
  of(totals: Totals): number | null;
  format(value: number): string;
  /** For where the exact figure has no room. */
  brief?(value: number): string;
  /** Its series add up, so they are stacked. */
  isSum?: true;
  isCount?: true;
  note(totals: Totals): string;
}

const count = { format: whole, brief: short, isSum: true, isCount: true } as const;

export const MEASURES: Measure[] = [
  { name: 'Runs', ...count, of: ({ runs }) => runs, note: ({ model_calls }) => `${whole(model_calls)} model calls` },
  {
    name: 'Failures',
    ...count,
    of: ({ failed_runs }) => failed_runs,
    note: ({ failed_runs, runs }) => (runs > 0 ? `${percent(failed_runs / runs)} of runs` : ''),
  },
  { name: 'First token', format: duration, of: ({ first_token_ms }) => first_token_ms, note: () => 'mean wait' },
  {
    name: 'Tokens',
    ...count,
    of: ({ total_tokens }) => total_tokens,
    note: ({ prompt_tokens, completion_tokens, estimated_tokens }) =>
      `${short(prompt_tokens)} in, ${short(completion_tokens)} out${estimated_tokens ? `, ${short(estimated_tokens)} estimated` : ''}`,
  },
  {
    name: 'Cache hits',
    format: percent,
    of: ({ cached_tokens, prompt_tokens }) => (prompt_tokens > 0 ? cached_tokens / prompt_tokens : null),
    note: () => 'of prompt tokens',
  },
  {
    name: 'Cost',
    format: money,
    isSum: true,
    of: ({ cost, unpriced_tokens }) => (cost === 0 && unpriced_tokens > 0 ? null : cost),
    note: ({ unpriced_tokens }) => (unpriced_tokens > 0 ? `${short(unpriced_tokens)} tokens have no price` : ''),
  },
];

export function figureOf({ of, format }: Measure, totals: Totals): string {
  const value = of(totals);
  return value === null ? NONE : format(value);
}

export const measureColumns = <Row>(totalsOf: (row: Row) => Totals): Column<Row>[] =>
  MEASURES.map((measure) => ({ name: measure.name, isFigure: true, cell: (row) => figureOf(measure, totalsOf(row)) }));
