import { useState } from 'preact/hooks';
import type { RunListing } from '../../client/index.ts';
import { client } from '../state/server.ts';
import { linkWith, type Query } from './address.ts';
import { duration, inWords, money, NONE, whole } from './format.ts';
import { Shown, useLoaded } from './loading.tsx';
import {
  Backfilling,
  Badge,
  Choice,
  type Column,
  DateField,
  Empty,
  Field,
  Filters,
  Heading,
  NameLink,
  Pager,
  RunLink,
  Table,
  Time,
  UnreadableRuns,
} from './parts.tsx';
import { StopButton } from './stop.tsx';

const STATUSES = ['running', 'paused', 'queued', 'done', 'failed', 'cancelled'].map((each) => [each, inWords(each)]);
// biome-ignore format: they read best in rows
const FEEDBACK = [['', 'Any or none'], ['any', 'Any'], ['1', 'Good'], ['-1', 'Bad']];
// biome-ignore format: they read best in rows
const CHILDREN = [['', 'Hidden'], ['true', 'Shown']];

export const hasEnded = ({ status }: Pick<RunListing, 'status'>) => ['done', 'failed', 'cancelled'].includes(status);

export const durationOf = ({ created_at, ended_at }: Pick<RunListing, 'created_at' | 'ended_at'>) =>
  duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(created_at));

export const Rating = ({ feedback }: Pick<RunListing, 'feedback'>) =>
  feedback ? (
    <span class="rating">
      <span class={`badge ${feedback.score > 0 ? 'good' : 'bad'}`}>{feedback.score > 0 ? 'Good' : 'Bad'}</span>
      {feedback.comment && <bdi title={feedback.comment}>{feedback.comment}</bdi>}
    </span>
  ) : null;

const filterBy = (field: 'owner' | 'agent' | 'model'): Column<RunListing> => ({
  name: inWords(field),
  cell: ({ [field]: name }) => name && <NameLink href={linkWith({ [field]: name })} name={name} />,
});

const COLUMNS: Column<RunListing>[] = [
  { name: 'Run', cell: ({ id }) => <RunLink id={id} /> },
  {
    name: 'Status',
    cell: (run) => (
      <span class="row" title={run.error?.message}>
        <Badge status={run.status} />
        {!hasEnded(run) && <StopButton run={run} />}
      </span>
    ),
  },
  { name: 'Started', cell: ({ created_at }) => <Time of={created_at} /> },
  filterBy('owner'),
  filterBy('agent'),
  filterBy('model'),
  { name: 'Time', isFigure: true, cell: durationOf },
  { name: 'Tokens', isFigure: true, cell: ({ usage }) => whole(usage.total_tokens) },
  { name: 'Cost', isFigure: true, cell: ({ usage }) => (usage.cost === undefined ? NONE : money(usage.cost)) },
  { name: 'Feedback', cell: ({ feedback }) => <Rating feedback={feedback} /> },
];

export function RunsScreen({ query }: { query: Query }) {
  const [isLive, setLive] = useState(true);
  const runs = useLoaded(() => client.admin.runs.list({ limit: 50, ...query }), query, {
    everyMs: isLive ? 2000 : undefined,
  });
  return (
    <>
      <Heading title="Runs">
        <label class="row quiet">
          <input type="checkbox" checked={isLive} onInput={() => setLive(!isLive)} />
          Live
        </label>
      </Heading>
      <Filters>
        <Choice label="Status" name="status" options={[['', 'Any'], ...STATUSES]} />
        <Field label="Owner" name="owner" />
        <Field label="Agent" name="agent" />
        <Field label="Model" name="model" />
        <Choice label="Feedback" name="feedback" options={FEEDBACK} />
        <DateField label="Since (UTC)" name="since" />
        <DateField label="Until (UTC)" name="until" />
        <Choice label="Child runs" name="children" options={CHILDREN} />
      </Filters>
      <Shown of={runs}>
        {(page) => (
          <>
            <Backfilling of={page} />
            <UnreadableRuns of={page} />
            {page.data.length > 0 ? (
              <Table label="Runs" columns={COLUMNS} rows={page.data} keyOf={({ id }) => id} />
            ) : (
              <Empty>{Object.keys(query).length > 0 ? 'No run fits these filters.' : 'There are no runs yet.'}</Empty>
            )}
            <Pager next={page.next_cursor} />
          </>
        )}
      </Shown>
    </>
  );
}
