import { useMemo } from 'preact/hooks';
import type { Overview, Totals } from '../../client/index.ts';
import { client } from '../state/server.ts';
import { linkTo, linkWith, type Query } from './address.ts';
import { inWords, NONE } from './format.ts';
import { Shown, useLoaded } from './loading.tsx';
import { figureOf, MEASURES, type Measure, measureColumns } from './measures.ts';
import { Backfilling, Choice, DateField, Empty, Field, Filters, Heading, NameLink, Table } from './parts.tsx';
import { Plot, type Series, Swatch } from './plot.tsx';

type Dimension = 'agent' | 'model' | 'owner';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

// biome-ignore format: they read best in rows
const PERIODS = [['', 'Last 24 hours'], ['7', 'Last 7 days'], ['30', 'Last 30 days'], ['90', 'Last 90 days'], ['dates', 'Between dates']];
// biome-ignore format: they read best in rows
const SPLITS = [['', 'Nothing'], ['agent', 'Agent'], ['model', 'Model'], ['owner', 'Owner']];
// biome-ignore format: they read best in rows
const VIEWS = [['', 'Plots'], ['tables', 'Tables']];

/** Each stands out on white and on black. */
const COLORS = ['#14a394', '#5b7fe8', '#e0912b', '#d65c97', '#8f6bdb', '#78a832', '#3aa5d9', '#d9594c'];
const GREY = '#8c969c';

export function OverviewScreen({ query }: { query: Query }) {
  const { view, ...asked } = query;
  const overview = useLoaded(
    async () => ({ ...(await client.admin.overview(optionsOf(asked))), split: asked.split_by as Dimension }),
    asked,
    { everyMs: 30_000 },
  );
  return (
    <>
      <Heading title="Overview" />
      <Filters>
        <Choice label="Period" name="days" options={PERIODS} />
        {query.days === 'dates' && (
          <>
            <DateField label="From (UTC)" name="from" />
            <DateField label="To (UTC)" name="to" />
          </>
        )}
        <Choice label="Split by" name="split_by" options={SPLITS} />
        <Field label="Agent" name="agent" />
        <Field label="Model" name="model" />
        <Field label="Owner" name="owner" />
        <Choice label="View" name="view" options={VIEWS} />
      </Filters>
      <Shown of={overview}>{(value) => <Figures overview={value} query={query} />}</Shown>
    </>
  );
}

/** The hour or day that is under way counts as one of the last. */
function optionsOf({ days, from, to, ...rest }: Query): Query {
  if (days === 'dates') return { from, to, ...rest };
  const start = new Date(Date.now() - (days ? (Number(days) - 1) * DAY_MS : 23 * HOUR_MS));
  // What is no number of days is passed on, for the server to refuse.
  return { from: start.toJSON() ?? days, ...rest };
}

function Figures({ overview, query }: { overview: Overview & { split?: Dimension }; query: Query }) {
  const { split, total, from, to, interval } = overview;
  const series = useMemo(() => seriesOf(overview, split), [overview]);
  const times = useMemo(() => overview.points.map(({ at }) => timeOf(at, interval)), [overview]);
  const runsOf = (only: Query) => {
    const { agent, model, owner } = query;
    return linkTo('runs', { agent, model, owner, since: from.slice(0, 10), ...only, children: 'true' });
  };
  const isEmpty = total.runs === 0 && total.total_tokens === 0;
  return (
    <>
      <Backfilling of={overview} />
      {isEmpty ? (
        <Empty>No run was counted in this period. One counts when it first pauses or ends.</Empty>
      ) : (
        <>
          {split && query.view !== 'tables' && (
            <p class="legend">
              {series.map(({ name, color }) => (
                <span key={color} class="row">
                  <Swatch color={color} />
                  <bdi class="name">{name}</bdi>
                </span>
              ))}
            </p>
          )}
          <div class="measures">
            {MEASURES.map((measure) => (
              <section key={measure.name} class="card measure" aria-label={measure.name}>
                <Headline measure={measure} total={total} />
                {query.view === 'tables' ? (
                  <Points measure={measure} series={series} times={times} />
                ) : (
                  <Plot measure={measure} series={series} times={times} />
                )}
              </section>
            ))}
          </div>
        </>
      )}
      {split && !isEmpty && (
        <Table
          label={`By ${split}`}
          rows={series}
          keyOf={({ color }) => color}
          columns={[
            {
              name: inWords(split),
              cell: ({ name, color, filter }) => (
                <span class="row">
                  <Swatch color={color} />
                  {filter ? <NameLink href={linkWith({ [split]: filter })} name={name} /> : name}
                </span>
              ),
            },
            ...measureColumns<(typeof series)[number]>(({ total }) => total),
          ]}
        />
      )}
      <p class="quiet">
        {interval === 'day' ? 'Days are in UTC.' : 'Hours are in your time zone.'} See the{' '}
        <a href={runsOf({ until: dayBefore(to) })}>runs</a> or the{' '}
        <a href={runsOf({ until: dayBefore(to), status: 'failed' })}>failures</a> of these days.
      </p>
    </>
  );
}

/** The last day of a period that ends at this time. */
const dayBefore = (end: string) => new Date(Date.parse(end) - 1).toJSON().slice(0, 10);

function seriesOf({ series, points, total }: Overview, split?: Dimension) {
  const all = split ? series : [{ name: 'All', is_rest: undefined, points, total }];
  const nameless = split === 'owner' ? 'Erased owners' : 'No agent';
  return all.map(({ name, is_rest, ...figures }, at) => ({
    ...figures,
    name: name ?? (is_rest ? 'All others' : nameless),
    filter: name,
    color: COLORS[at] ?? GREY,
  }));
}

function timeOf(at: string, interval: Overview['interval']) {
  const text = (options: Intl.DateTimeFormatOptions) => new Date(at).toLocaleString(undefined, options);
  const day = { month: 'short', day: 'numeric' } as const;
  const hour = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  return interval === 'day'
    ? { tick: text({ ...day, timeZone: 'UTC' }), name: text({ dateStyle: 'medium', timeZone: 'UTC' }) }
    : { tick: text(hour), name: text({ ...day, ...hour }) };
}

function Headline({ measure, total }: { measure: Measure; total: Totals }) {
  const value = measure.of(total);
  return (
    <header>
      <h2>{measure.name}</h2>
      <strong title={figureOf(measure, total)}>
        {value === null ? NONE : (value >= 100_000 && measure.brief ? measure.brief : measure.format)(value)}
      </strong>
      <small class="quiet">{measure.note(total)}</small>
    </header>
  );
}

const Points = ({ measure, series, times }: { measure: Measure; series: Series[]; times: { name: string }[] }) => (
  <div class="table points">
    <table aria-label={`${measure.name} over time`}>
      <thead>
        <tr>
          <th scope="col">Time</th>
          {series.map(({ name, color }) => (
            <th key={color} scope="col" class="right">
              <bdi class="name">{name}</bdi>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {times
          .map(({ name }, at) => (
            <tr key={at}>
              <th scope="row">{name}</th>
              {series.map(({ color, points }) => (
                <td key={color} class="right">
                  {points[at] && figureOf(measure, points[at])}
                </td>
              ))}
            </tr>
          ))
          .reverse()}
      </tbody>
    </table>
  </div>
);
