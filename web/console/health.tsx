import type { FailingWebhook, Health } from '../../client/index.ts';
import { client } from '../state/server.ts';
import type { Query } from './address.ts';
import { whole } from './format.ts';
import { Shown, useLoaded } from './loading.tsx';
import { Badge, type Column, Empty, Heading, OwnerLink, Pager, RunLink, Table, Time } from './parts.tsx';

const LIVE = { everyMs: 5000 };

const nameOf = ({ name }: { name: string }) => name;
const statusOf = ({ status }: { status: string }) => <Badge status={status} />;
const timeOf = (time?: string) => time && <Time of={time} />;
const reason = (text?: string) => text && <span class="reason">{text}</span>;

const PROVIDERS: Column<Health['providers'][number]>[] = [
  { name: 'Provider', cell: nameOf },
  { name: 'Status', cell: statusOf },
  { name: 'Failures in a row', isFigure: true, cell: ({ failures }) => whole(failures) },
  { name: 'Last success', cell: ({ succeeded_at }) => timeOf(succeeded_at) },
  { name: 'Last failure', cell: ({ failed_at }) => timeOf(failed_at) },
  { name: 'Error', cell: ({ error }) => reason(error?.message) },
];

const SOURCES: Column<Health['tool_sources'][number]>[] = [
  { name: 'Source', cell: nameOf },
  { name: 'Status', cell: statusOf },
  { name: 'Tools', isFigure: true, cell: ({ tools }) => whole(tools) },
  { name: 'Error', cell: ({ error }) => reason(error) },
];

const WEBHOOKS: Column<FailingWebhook>[] = [
  { name: 'Receiver', cell: ({ receiver }) => receiver },
  { name: 'Status', cell: statusOf },
  { name: 'Event', cell: ({ type }) => type },
  { name: 'Run', cell: ({ run_id }) => <RunLink id={run_id} /> },
  { name: 'Owner', cell: ({ owner }) => <OwnerLink owner={owner} /> },
  { name: 'Attempts', isFigure: true, cell: ({ attempts }) => whole(attempts) },
  { name: 'Last failure', cell: ({ failed_at }) => timeOf(failed_at) },
  { name: 'Next attempt', cell: ({ next_attempt_at }) => timeOf(next_attempt_at) },
  { name: 'Error', cell: ({ error }) => reason(error) },
];

export function HealthScreen({ query }: { query: Query }) {
  const health = useLoaded(() => client.admin.health(), null, LIVE);
  const webhooks = useLoaded(() => client.admin.webhooks(query), query, LIVE);
  // A server that is down fails both reads, and is said to be so once.
  const isSaid = health.failure !== undefined && health.failure === webhooks.failure;
  return (
    <>
      <Heading title="Health" />
      <Shown of={health}>
        {({ node, started_at, providers, tool_sources }) => (
          <>
            <p class="quiet">
              Providers and tool sources are as the node <code>{node}</code> has seen them since{' '}
              <Time of={started_at} />.
            </p>
            <h2>Providers</h2>
            <Table label="Providers" columns={PROVIDERS} rows={providers} keyOf={nameOf} />
            <h2>Tool sources</h2>
            {tool_sources.length > 0 ? (
              <Table label="Tool sources" columns={SOURCES} rows={tool_sources} keyOf={nameOf} />
            ) : (
              <Empty>The config has no MCP server or other source of tools.</Empty>
            )}
          </>
        )}
      </Shown>
      {(webhooks.value || !isSaid) && (
        <>
          <h2>Failing webhooks</h2>
          <Shown of={isSaid ? { ...webhooks, failure: undefined } : webhooks}>
            {({ data, next_cursor }) => (
              <>
                {data.length > 0 ? (
                  <Table
                    label="Failing webhooks"
                    columns={WEBHOOKS}
                    rows={data}
                    keyOf={(row) => row.id + row.receiver}
                  />
                ) : (
                  <Empty>No webhook is failing.</Empty>
                )}
                <Pager next={next_cursor} />
              </>
            )}
          </Shown>
        </>
      )}
    </>
  );
}
