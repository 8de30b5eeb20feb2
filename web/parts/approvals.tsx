import { useEffect, useState } from 'preact/hooks';
import type { RunRecord } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { account } from '../state/account.ts';
import { answerWaiting, approvals, loadApprovals, type Waiting } from '../state/approvals.ts';
import { indented } from '../state/json.ts';
import { usePolling } from '../state/polling.ts';
import { client, explain } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { textOf } from '../state/turn.ts';
import { Approval } from './approval.tsx';
import { Dialog } from './forms.tsx';
import { Icon } from './icon.tsx';
import { useAnswer, useInbox } from './inbox.tsx';

const POLL_MS = { open: 3000, closed: 10_000 };
const PAGE_SIZE = 20;

/** For those who have a role: how many calls wait for it, and the way to them. */
export function ApprovalsButton() {
  const hasRole = Boolean(useStore(account).me?.roles.length);
  const { waiting, problem } = useStore(approvals);
  const [isOpen, setOpen] = useState(false);
  usePolling(loadApprovals, hasRole ? POLL_MS[isOpen ? 'open' : 'closed'] : undefined);
  if (!hasRole) return null;
  const count = problem ? '?' : waiting?.length;
  return (
    <>
      <button type="button" class="chip approvals-button" title="Approvals" onClick={() => setOpen(true)}>
        <Icon name="inbox" />
        <span>Approvals</span> {Boolean(count) && <span class="count">{count}</span>}
      </button>
      {isOpen && <Inbox onClose={() => setOpen(false)} />}
    </>
  );
}

function Inbox({ onClose }: { onClose(): void }) {
  const { waiting, problem } = useStore(approvals);
  const [limit, setLimit] = useState(PAGE_SIZE);
  const listed = useInbox(waiting ?? [], ({ key }) => key);
  return (
    <Dialog title="Approvals" onClose={onClose}>
      {problem && (
        <p class="banner bad" role="alert">
          The list may be out of date. {problem}
        </p>
      )}
      <div class="stack approvals">
        {listed.slice(0, limit).map(({ key, call, waits }) => (
          <Entry key={key} waiting={call} waits={waits} />
        ))}
        {listed.length === 0 && !problem && <p class="quiet">{waiting ? 'Nothing waits for you.' : 'Loading…'}</p>}
        {listed.length > limit && (
          <button type="button" onClick={() => setLimit(limit + PAGE_SIZE)}>
            Show more
          </button>
        )}
      </div>
    </Dialog>
  );
}

function Entry({ waiting, waits }: { waiting: Waiting; waits: boolean }) {
  const { run, pending } = waiting;
  const [{ record, problem }, show] = useState<{ record?: RunRecord; problem?: string }>({});
  const { answer, ending } = useAnswer(waits, (given) => answerWaiting(waiting, given));
  const load = () =>
    client.runs.get(run.id, { files: 'ids' }).then(
      (record) => show({ record }),
      (error) => show({ problem: explain(error) }),
    );
  useEffect(() => void load(), []);

  const call = record?.steps.filter((step) => step.type === 'tool_call').find(({ id }) => id === pending.step_id);
  const question = record?.input.findLast((message) => message.role === 'user');
  const agent = pending.agent ?? run.agent;
  return (
    <section class={ending ? 'tool' : 'tool tool-pause'} aria-label={`Call for ${run.owner}`}>
      <header class="stack">
        <p>
          <strong>{call?.name}</strong> for <bdi>{run.owner}</bdi>
        </p>
        <p class="quiet">
          {agent && `By the agent ${agent}. `}Needs the role “{pending.role}”, until{' '}
          {new Date(pending.expires_at).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}.
        </p>
        {question && <blockquote dir="auto">{textOf(question.content)}</blockquote>}
      </header>
      {call?.hidden && <p class="tool-part quiet">The server hides this call's arguments.</p>}
      {call && !call.hidden && <Code label="Arguments" language="json" text={indented(call.arguments)} />}
      {ending ? (
        ending
      ) : problem ? (
        <p class="tool-part row spread" role="alert">
          {problem}
          <button type="button" onClick={load}>
            Try again
          </button>
        </p>
      ) : (
        call && <Approval call={call} pending={pending} onAnswer={answer} />
      )}
    </section>
  );
}
