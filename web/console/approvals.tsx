import type { Approval as Waiting } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { Approval } from '../parts/approval.tsx';
import { Icon } from '../parts/icon.tsx';
import { useAnswer, useInbox } from '../parts/inbox.tsx';
import { sendAnswer } from '../state/approvals.ts';
import { indented } from '../state/json.ts';
import { client } from '../state/server.ts';
import type { Query } from './address.ts';
import { reload, Shown, useLoaded } from './loading.tsx';
import { Empty, Facts, Heading, OwnerLink, Pager, RunLink, Time, UnreadableRuns } from './parts.tsx';
import { StopButton } from './stop.tsx';

type Page = Awaited<ReturnType<typeof client.admin.approvals>>;

export function ApprovalsScreen({ query }: { query: Query }) {
  const approvals = useLoaded(() => client.admin.approvals(query), query, { everyMs: 5000 });
  return (
    <>
      <Heading title="Approvals" />
      <Shown of={approvals}>
        {(page) => (
          <>
            <UnreadableRuns of={page} />
            {!approvals.isStale && <Cards key={JSON.stringify(query)} page={page} />}
            <Pager next={page.next_cursor} />
          </>
        )}
      </Shown>
    </>
  );
}

function Cards({ page: { data, next_cursor } }: { page: Page }) {
  const oldestFirst = data.toSorted((a, b) => a.created_at.localeCompare(b.created_at));
  const listed = useInbox(oldestFirst, ({ run_id, step_id, role }) => [run_id, step_id, role].join());
  return (
    <>
      {listed.map(({ key, call, waits }) => (
        <Card key={key} waiting={call} waits={waits} />
      ))}
      {data.length === 0 && <Empty>No call waits for approval{next_cursor && ' on this page'}.</Empty>}
    </>
  );
}

function Card({ waiting, waits }: { waiting: Waiting; waits: boolean }) {
  const { run_id, step_id, name, owner, agent, role, created_at, expires_at, may_answer } = waiting;
  const { answer, ending } = useAnswer(waits, (given) => sendAnswer(run_id, given).then(reload));
  return (
    <section class="card tool waiting" aria-label={`Tool call ${name}`}>
      <header class="row">
        <Icon name="pause" />
        <strong>{name}</strong>
      </header>
      <div class="tool-part">
        <Facts
          of={{
            Run: <RunLink id={run_id} />,
            Owner: <OwnerLink owner={owner} />,
            Agent: agent,
            Role: role,
            Since: <Time of={created_at} />,
            Expires: <Time of={expires_at} />,
          }}
        />
      </div>
      <Code label="Arguments" language="json" text={indented(waiting.arguments)} />
      {ending ? (
        ending
      ) : may_answer ? (
        <Approval call={waiting} pending={{ step_id, kind: 'approval', role, expires_at }} onAnswer={answer} />
      ) : (
        <div class="tool-part row end">
          <span class="grow quiet">
            Only {role ? `someone with the role “${role}”` : 'its owner'} can answer. You can stop the run.
          </span>
          <StopButton run={{ id: run_id, owner, agent }} />
        </div>
      )}
    </section>
  );
}
