import type { AdminRun, Span } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { indented, isJson } from '../state/json.ts';
import { inWords } from './format.ts';
import { Text } from './messages.tsx';
import { ModelCallDetails } from './model-call.tsx';
import { Badge, Facts, Folded, RunLink, Time } from './parts.tsx';

/** What opens under a row of the timeline. */
export function SpanDetails({ run, span }: { run: AdminRun; span: Span }) {
  if (span.type === 'model_call') return <ModelCallDetails runId={run.id} span={span} />;
  if ('content' in span) return <Text of={span.content} />;
  if (span.type === 'child')
    return (
      <Folded title="Task and result">
        <ToolCall run={run} stepId={span.step_id} />
      </Folded>
    );
  if (span.type !== 'wait') return <ToolCall run={run} stepId={span.step_id} />;
  return (
    <>
      <Facts
        of={{
          'Waited for': inWords(span.kind),
          Role: span.role,
          Since: <Time of={span.started_at} />,
          Until: span.ended_at && <Time of={span.ended_at} />,
          Reply: span.reply && inWords(span.reply),
          'Answered by': span.answered_by,
          'Asked by': span.run_id && <RunLink id={span.run_id} />,
        }}
      />
      <ToolCall run={run} stepId={span.step_id} />
    </>
  );
}

/** Not the chat page's card, which leaves out hidden calls, and fetches what only the run's owner may. */
function ToolCall({ run, stepId }: { run: AdminRun; stepId?: string }) {
  const call = run.steps.find(({ id }) => id === stepId);
  const result = run.steps.filter((step) => step.type === 'tool_result').find(({ id_ref }) => id_ref === stepId);
  if (call?.type !== 'tool_call') return null;
  return (
    <div class="sides">
      <section class="stack" aria-label="Sent">
        <h3>Sent</h3>
        <Code label="Arguments" language="json" text={indented(call.arguments)} />
        <Facts
          of={{
            'Hidden from its owner': call.hidden && 'Yes',
            'Child run': call.run_id && <RunLink id={call.run_id} />,
          }}
        />
      </section>
      <section class="stack" aria-label="Came back">
        <h3>Came back</h3>
        {result ? (
          <>
            <Code label="Result" language={isJson(result.content) ? 'json' : ''} text={indented(result.content)} />
            <Facts
              of={{
                Status: result.success ? undefined : <Badge status="failed" />,
                Error: result.code && inWords(result.code),
                'May have done its work': result.may_have_run && 'Yes',
                'Files made': result.files?.map(({ name }) => name).join(', '),
              }}
            />
          </>
        ) : (
          <p class="notice">There is no result.</p>
        )}
      </section>
    </div>
  );
}
