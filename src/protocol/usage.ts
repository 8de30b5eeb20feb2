import { z } from 'zod';
import { unreadableSchema } from './admin.ts';
import { runStatusSchema } from './events.ts';
import { NOT_A_CURSOR, type Paging, pageQuery } from './pages.ts';
import { endOfPeriod, inOrder, startOfPeriod } from './period.ts';
import { runListingSchema, usageReportSchema } from './resources.ts';

// What is asked of the ledger and of the list of everyone's runs, and what they answer.

const MAX_USAGE_ROWS = 10_000;

const dimension = z.enum(['owner', 'agent', 'model']);
const grouping = z.enum([...dimension.options, 'day', 'month']);

const name = z.string().min(1).max(1000).optional();
const filters = { owner: name, agent: name, model: name };

const period = { from: startOfPeriod.optional(), to: endOfPeriod.optional() };

const groupBy = z
  .preprocess(
    (given: string | Grouping[]) =>
      [given].flat().flatMap((each) =>
        String(each)
          .split(/[\s,]+/)
          .filter(Boolean),
      ),
    z.array(grouping),
  )
  .describe('Any of `owner`, `agent`, `model`, `day` and `month`, with commas between. Days and months are in UTC.');

const usagePage = {
  group_by: groupBy.optional(),
  limit: pageQuery(MAX_USAGE_ROWS, MAX_USAGE_ROWS).shape.limit,
  cursor: z.base64url(NOT_A_CURSOR).optional().describe('The `next_cursor` of the page before.'),
};

/** Not strict, since `GET /usage` has always ignored what it does not know. */
export const ownUsageQuery = z
  .object({ ...period, ...usagePage, agent: name, model: name })
  .check(inOrder('from', 'to'));

export const usageQuery = ownUsageQuery.safeExtend({ owner: name }).strict();

export const overviewQuery = z
  .strictObject({
    ...period,
    ...filters,
    interval: z.enum(['hour', 'day']).optional().describe('The default is hours for up to three days, and else days.'),
    split_by: dimension.optional(),
  })
  .check(inOrder('from', 'to'));

export const allRunsQuery = z
  .strictObject({
    ...pageQuery(20, 100).shape,
    ...filters,
    status: runStatusSchema.optional(),
    since: startOfPeriod.optional(),
    until: endOfPeriod.optional(),
    feedback: z
      .preprocess((given: 1 | -1 | '1' | '-1' | 'any') => String(given).trim(), z.enum(['1', '-1', 'any']))
      .optional()
      .describe('The score that the owner has given.'),
    children: z.union([z.boolean(), z.stringbool()]).optional().describe('Lists child runs too.'),
  })
  .check(inOrder('since', 'until'));

const totalsSchema = z.object({
  runs: z.int().describe('Each counts once, when it first pauses or ends. Child runs count too.'),
  failed_runs: z.int(),
  cancelled_runs: z.int(),
  model_calls: z.int().describe('Those that used tokens.'),
  total_tokens: z.int(),
  prompt_tokens: z.int().describe('Fresh, cached and written tokens together.'),
  fresh_tokens: z.int().describe('Neither read from a cache nor written to one.'),
  cached_tokens: z.int(),
  cache_write_tokens: z.int().describe('Short and long writes together.'),
  short_cache_write_tokens: z.int(),
  long_cache_write_tokens: z.int().describe('Kept for an hour.'),
  completion_tokens: z.int(),
  reasoning_tokens: z.int().describe('A part of `completion_tokens`.'),
  cost: z.number().describe('At the prices that held when each call was made.'),
  unpriced_tokens: z.int().describe('Of calls that had no price, and so are missing from `cost`.'),
  estimated_tokens: z.int().describe('Of calls whose provider gave no count.'),
  first_token_ms: z.int().nullable().describe("The mean wait for a model call's first token."),
});

export const usageRowSchema = totalsSchema.extend({
  owner: z.string().nullable().optional().describe('`null` for owners who have been erased.'),
  agent: z.string().nullable().optional().describe('`null` for runs without an agent.'),
  model: z.string().optional(),
  day: z.iso.date().optional(),
  month: z.string().optional(),
});

const backfilling = z
  .literal(true)
  .optional()
  .describe('Some runs are missing here: those of an earlier release are still being read, or the disk is full.');

export const usagePageSchema = z.object({
  data: z.array(usageRowSchema),
  next_cursor: z.string().nullable(),
  backfilling,
});

export const ownUsageSchema = usageReportSchema
  .extend(usagePageSchema.partial().shape)
  .describe("Today's standing. With a period, a filter or `group_by`, also the ledger's rows, as `data`.");

const plotted = z.object({
  total: totalsSchema,
  points: z.array(totalsSchema.extend({ at: z.iso.datetime() })).describe('One for every hour or day, oldest first.'),
});

export const overviewSchema = plotted.extend({
  from: z.iso.datetime().describe('The period, widened to whole hours or days.'),
  to: z.iso.datetime(),
  interval: z.enum(['hour', 'day']),
  series: z
    .array(
      plotted.extend({
        name: z.string().nullable().describe('`null` for no agent, for erased owners, and for the rest.'),
        is_rest: z.literal(true).optional().describe('All that have no series of their own.'),
      }),
    )
    .describe('With `split_by`: up to eight, by their tokens, and then the rest. They add up to `points`.'),
  backfilling,
});

export const allRunsPageSchema = z.object({
  data: z.array(runListingSchema),
  unreadable: unreadableSchema,
  next_cursor: z.string().nullable(),
  backfilling,
});

export type Dimension = z.infer<typeof dimension>;
export type Grouping = z.infer<typeof grouping>;
export type Totals = z.infer<typeof totalsSchema>;
export type UsageRow = z.infer<typeof usageRowSchema>;
export type UsagePage = z.infer<typeof usagePageSchema>;
export type OwnUsage = z.infer<typeof ownUsageSchema>;
export type Overview = z.infer<typeof overviewSchema>;
export type AllRunsPage = z.infer<typeof allRunsPageSchema>;

export type OwnUsageQuery = z.output<typeof ownUsageQuery>;
export type UsageQuery = z.output<typeof usageQuery>;
export type OverviewQuery = z.output<typeof overviewQuery>;
export type AllRunsQuery = z.output<typeof allRunsQuery>;

// The same as a program writes them.
type Period = { from?: string; to?: string };
type Filters = Partial<Record<Dimension, string>>;

export type OwnUsageOptions = Period & Paging & Omit<Filters, 'owner'> & { group_by?: Grouping | Grouping[] };
export type UsageOptions = OwnUsageOptions & Filters;
export type OverviewOptions = Period & Filters & Pick<OverviewQuery, 'interval' | 'split_by'>;
export type AllRunsOptions = Paging &
  Filters &
  Pick<AllRunsQuery, 'status' | 'children'> & { since?: string; until?: string; feedback?: 1 | -1 | 'any' };
