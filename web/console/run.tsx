import type { AdminRun } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { Markdown } from '../markdown/markdown.tsx';
import { CopyButton } from '../parts/buttons.tsx';
import { linkTo } from './address.ts';
import { inWords, money, whole } from './format.ts';
import { Shown } from './loading.tsx';
import { Content } from './messages.tsx';
import { Badge, Facts, Heading, NameLink, OwnerLink, RunLink, Time } from './parts.tsx';
import { durationOf, hasEnded, Rating } from './runs.tsx';
import { StopButton } from './stop.tsx';
import { Timeline, useRun } from './timeline.tsx';

export function RunScreen({ id }: { id: string }) {
  const loaded = useRun(id);
  const run = loaded.value;
  return (
    <>
      <Heading title="Run">
        <span class="row id">
          {id}
          <CopyButton label="Copy the id" text={() => id} />
        </span>
        {run && <Badge status={run.status} />}
        {run && !hasEnded(run) && <StopButton run={run} />}
      </Heading>
      <Shown of={loaded}>
        {(run) => (
          <>
            {run.error && (
              <p class="banner bad">
                <code>{run.error.code}</code> <span>{run.error.message}</span>
              </p>
            )}
            <Summary run={run} />
            <Timeline run={run} />
            <Exchange run={run} />
          </>
        )}
      </Shown>
    </>
  );
}

function Summary({ run }: { run: AdminRun }) {
  const { owner, agent, model, usage, stop_reason, parent_run_id, feedback } = run;
  return (
    <section class="card padded" aria-label="Summary">
      <Facts
        of={{
          Owner: <OwnerLink owner={owner} />,
          Agent: agent && <NameLink href={linkTo('runs', { agent })} name={agent} />,
          Model: <NameLink href={linkTo('runs', { model })} name={model} />,
          Started: <Time of={run.created_at} />,
          Time: durationOf(run),
          Tokens: whole(usage.total_tokens),
          Cost: usage.cost === undefined ? undefined : money(usage.cost),
          'Stopped by': stop_reason && !['stop', run.status].includes(stop_reason) ? inWords(stop_reason) : undefined,
          Parent: parent_run_id && <RunLink id={parent_run_id} />,
          Conversation: run.conversation_id,
          Feedback: feedback && <Rating feedback={feedback} />,
        }}
      />
    </section>
  );
}

/** The run as its user saw it, in short. */
function Exchange({ run: { input, content, metadata } }: { run: AdminRun }) {
  const question = input.findLast(({ role }) => role === 'user');
  if (!question && !content && !metadata) return null;
  return (
    <section class="card padded stack" aria-label="Question and answer">
      <h2>Question and answer</h2>
      {question && (
        <div class="bubble">
          <Content of={question.content ?? ''} />
        </div>
      )}
      {content && <Markdown text={content} isGrowing={false} />}
      {metadata && <Code label="Metadata" language="json" text={JSON.stringify(metadata, null, 2)} />}
    </section>
  );
}
