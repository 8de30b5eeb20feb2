import type { Approval as Waiting } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { Approval } from '../parts/approval.tsx';
import { Icon } from '../parts/icon.tsx';
import { sendAnswer } from '../state/approvals.ts';
import { indented } from '../state/json.ts';
import { client } from '../state/server.ts';
import type { Query } from './address.ts';
import { duration } from './format.ts';
import { reload, Shown, useLoaded } from './loading.tsx';
import { Empty, Facts, Heading, OwnerLink, Pager, RunLink, Time } from './parts.tsx';
import { StopButton } from './stop.tsx';

export function ApprovalsScreen({ query }: { query: Query }) {
  const approvals = useLoaded(() => client.admin.approvals(query), query, { everyMs: 5000 });
  return (
    <>
      <Heading title="Approvals" />
      <Shown of={approvals}>
        {({ data, next_cursor }) => (
          <>
            {oldestFirst(data).map((each) => (
              <Card key={[each.run_id, each.step_id, each.role].join()} waiting={each} />
            ))}
            {data.length === 0 && <Empty>No call waits for approval{next_cursor && ' on this page'}.</Empty>}
            <Pager next={next_cursor} />
          </>
        )}
      </Shown>
    </>
  );
}

/** So that a new call does not push another's Approve under the pointer. */
const oldestFirst = (calls: Waiting[]) => calls.toSorted((a, b) => a.created_at.localeCompare(b.created_at));

function Card({ waiting }: { waiting: Waiting }) {
  const { run_id, step_id, name, owner, agent, role, created_at, expires_at, may_answer } = waiting;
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
            'Has waited': duration(Date.now() - Date.parse(created_at)),
            Expires: <Time of={expires_at} />,
          }}
        />
      </div>
      <Code label="Arguments" language="json" text={indented(waiting.arguments)} />
      {may_answer ? (
        <Approval
          call={waiting}
          pending={{ step_id, kind: 'approval', role, expires_at }}
          onAnswer={(answer) => sendAnswer(run_id, answer).then(reload)}
        />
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
