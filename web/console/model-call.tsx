import { useState } from 'preact/hooks';
import type { ModelCall, Span } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { ActionButton } from '../parts/buttons.tsx';
import { save } from '../state/files.ts';
import { client } from '../state/server.ts';
import { duration, inWords, money, whole } from './format.ts';
import { Shown, useLoaded } from './loading.tsx';
import { CallOfTool, SentMessage, Text } from './messages.tsx';
import { Badge, Facts, Folded } from './parts.tsx';

const NEWEST_MESSAGES = 4;

const asJson = (value: unknown) => JSON.stringify(value, null, 2);

export function ModelCallDetails({ runId, span }: { runId: string; span: Extract<Span, { type: 'model_call' }> }) {
  const [files, setFiles] = useState<'omit' | 'inline'>('omit');
  const loaded = useLoaded(() => client.admin.runs.modelCall(runId, span.n, { files }), [files, span.status]);
  const download = async () => {
    const withFiles = await client.admin.runs.modelCall(runId, span.n);
    save(asJson(withFiles), `${runId}-${span.n}.json`);
  };
  return (
    <Shown of={loaded}>
      {(call) => (
        <>
          {call.lacks.length > 0 && (
            <section class="banner lacks" aria-label="What this record lacks">
              <strong>This may not be just what was sent.</strong>
              <ul>
                {call.lacks.map((sentence) => (
                  <li key={sentence}>{sentence}</li>
                ))}
              </ul>
            </section>
          )}
          <div class="sides">
            <Sent call={call} />
            <Returned call={call} />
          </div>
          <div class="row">
            <ActionButton does={download}>Download as JSON</ActionButton>
            {files === 'omit' && hasImages(call) && (
              <button type="button" onClick={() => setFiles('inline')}>
                Show the images
              </button>
            )}
          </div>
        </>
      )}
    </Shown>
  );
}

const hasImages = ({ messages }: ModelCall) =>
  messages.some(({ content }) => typeof content !== 'string' && content.some(({ type }) => type === 'image_url'));

/** What is left of a call without its prompt and its outcome. So a setting that the API gains is shown too. */
function settingsOf(call: ModelCall) {
  const { run_id, n, purpose, system, tools, hosted_tools, messages, lacks, ...rest } = call;
  const { status, error, started_at, first_token_at, ended_at, usage, request_id, steps, summary, ...settings } = rest;
  return Object.entries(settings).map(([name, value]) => [
    name,
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
}

function Sent({ call }: { call: ModelCall }) {
  const { system, messages } = call;
  const tools = [...call.tools, ...(call.hosted_tools ?? [])];
  const earlier = messages.length > NEWEST_MESSAGES + 1 ? messages.slice(0, -NEWEST_MESSAGES) : [];
  const list = (some: typeof messages) => some.map((message, at) => <SentMessage key={at} of={message} />);
  return (
    <section class="stack" aria-label="Sent">
      <h3>Sent</h3>
      <Facts of={Object.fromEntries(settingsOf(call))} />
      {tools.length > 0 && (
        <Folded title={`Tools (${tools.length})`} preview={tools.map(({ name }) => name).join(', ')}>
          {tools.map((tool) => (
            <Code key={tool.name} label={tool.name} language="json" text={asJson(tool)} />
          ))}
        </Folded>
      )}
      {system && (
        <div class="message">
          <h4>system</h4>
          <Text of={system} />
        </div>
      )}
      {earlier.length > 0 && <Folded title={`Earlier messages (${earlier.length})`}>{list(earlier)}</Folded>}
      {list(messages.slice(earlier.length))}
    </section>
  );
}

function Returned({ call }: { call: ModelCall }) {
  const { status, error, usage, started_at, first_token_at, steps, summary } = call;
  const count = (tokens?: number) => (tokens ? `${usage?.estimated ? 'about ' : ''}${whole(tokens)}` : undefined);
  return (
    <section class="stack" aria-label="Came back">
      <h3>Came back</h3>
      <Facts
        of={{
          Status: <Badge status={status} />,
          Error: error && inWords(error),
          'First token': first_token_at && duration(Date.parse(first_token_at) - Date.parse(started_at)),
          'Tokens in': count(usage?.prompt_tokens),
          'From the cache': count(usage?.cached_tokens),
          'Into the cache': count(usage?.cache_write_tokens),
          'Tokens out': count(usage?.completion_tokens),
          Cost: usage?.cost ? money(usage.cost) : undefined,
          'Request id': call.request_id,
        }}
      />
      {steps.map((step) => (
        <div key={step.id} class="message message-assistant">
          <h4>{step.type.replace('_', ' ')}</h4>
          {step.type === 'tool_call' ? <CallOfTool {...step} /> : <Text of={step.content} />}
        </div>
      ))}
      {summary && (
        <div class="message message-assistant">
          <h4>summary</h4>
          <Text of={summary} />
        </div>
      )}
      {steps.length === 0 && !summary && (
        <p class="notice">
          {status === 'running' ? 'The answer is shown once it is whole.' : 'The log has no answer.'}
        </p>
      )}
    </section>
  );
}
