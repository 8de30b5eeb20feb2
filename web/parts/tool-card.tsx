import { memo } from 'preact/compat';
import { useState } from 'preact/hooks';
import type { FileInfo, Step } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { Picture } from '../markdown/outside.tsx';
import { answerCall } from '../state/asking.ts';
import { indented, isJson } from '../state/json.ts';
import { client, report } from '../state/server.ts';
import type { Pending, Turn } from '../state/turn.ts';
import { Approval } from './approval.tsx';
import { Icon, type IconName } from './icon.tsx';
import { Sources } from './sources.tsx';
import { ToolQuestion } from './tool-question.tsx';

type Call = Extract<Step, { type: 'tool_call' }>;
type Result = Extract<Step, { type: 'tool_result' }>;

interface Props {
  call: Call;
  result?: Result;
  pending?: Pending;
  phase: Turn['phase'];
}

const PREVIEW_CHARS = 200;

const FAILURES: Record<string, string> = {
  timeout: 'Timed out',
  denied: 'Denied',
  invalid_arguments: 'Invalid arguments',
  unknown_tool: 'Unknown tool',
  cancelled: 'Cancelled',
  not_run: 'Not run',
  outcome_unknown: 'Outcome unknown',
};

export const ToolCard = memo((props: Props) => {
  const { call, result, pending } = props;
  const [choice, choose] = useState<boolean>();
  const waitsFor = call.status === 'waiting' && !result ? pending : undefined;
  const isOpen = choice ?? waitsFor !== undefined;
  const [icon, status] = statusOf(props);
  return (
    <section class={`tool tool-${icon}`} aria-label={`Tool call ${call.name}`}>
      <details open={isOpen} onToggle={({ currentTarget: { open } }) => open !== isOpen && choose(open)}>
        <summary>
          <Icon name={icon} />
          <strong>{call.name}</strong>
          <span class="preview">{isOpen ? '' : call.arguments?.slice(0, PREVIEW_CHARS)}</span>
          <small>{status}</small>
          <Icon name="right" />
        </summary>
        {isOpen && <Details {...props} />}
      </details>
      {!result && call.progress && <Progress {...call.progress} />}
      {result?.images && (
        <div class="tool-part">
          {result.images.map((url, at) => (
            <Picture key={at} url={url} alt={`From ${call.name}`} />
          ))}
        </div>
      )}
      {result?.files && (
        <div class="tool-part row">
          {result.files.map((file) => (
            <button key={file.id} type="button" onClick={() => download(file).catch(report)}>
              Download {file.name}
            </button>
          ))}
        </div>
      )}
      {result?.sources && !result.hosted && (
        <div class="tool-part">
          <Sources sources={result.sources} />
        </div>
      )}
      {result?.may_have_run && <p class="tool-part quiet">The tool had started, and may have done its work.</p>}
      {waitsFor?.agent && <p class="tool-part quiet">The agent {waitsFor.agent} has made this call.</p>}
      {waitsFor &&
        (waitsFor.kind === 'callback' ? (
          <p class="tool-part quiet">
            The tool is still at work, and has until {new Date(waitsFor.expires_at).toLocaleString()}. You can close
            this page and come back.
          </p>
        ) : waitsFor.question === undefined ? (
          <Approval call={call} pending={waitsFor} onAnswer={answerCall} />
        ) : (
          <ToolQuestion key={waitsFor.question} name={call.name} pending={waitsFor} />
        ))}
    </section>
  );
});

/** A plain link could not carry the key. The bytes get a type that no browser shows, whatever the file is. */
async function download({ id, name }: FileInfo): Promise<void> {
  const bytes = await (await client.files.content(id)).arrayBuffer();
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function statusOf({ call, result, phase }: Props): [IconName, string] {
  if (result?.success) return ['check', durationOf(result.duration_ms)];
  if (result) {
    const failure = FAILURES[result.code ?? ''] ?? 'Failed';
    return ['close', result.duration_ms > 0 ? `${failure} · ${durationOf(result.duration_ms)}` : failure];
  }
  if (phase === 'ended' || call.status === 'stopped') return ['close', 'Not run'];
  if (call.status === 'waiting' || (call.run_id && phase === 'paused')) return ['pause', 'Waiting'];
  return ['spinner', call.status === 'streaming' ? 'Preparing' : 'Running'];
}

const durationOf = (ms: number) => (ms < 1000 ? `${ms || '<1'} ms` : `${(ms / 1000).toFixed(1)} s`);

function Details({ call, result }: Props) {
  if (call.hidden) return <p class="tool-part quiet">The server hides this call's arguments and result.</p>;
  const isGrowing = call.status === 'streaming';
  const args = isGrowing ? call.arguments : indented(call.arguments);
  return (
    <>
      <Code label="Arguments" language="json" text={args} isGrowing={isGrowing} />
      {result && (
        <Code label="Result" language={isJson(result.content) ? 'json' : ''} text={indented(result.content)} />
      )}
      {call.answered_by && <p class="tool-part quiet">Answered by {call.answered_by}</p>}
    </>
  );
}

const Progress = ({ message, progress, total }: NonNullable<Call['progress']>) => (
  <div class="tool-part row quiet">
    {total !== undefined && progress !== undefined && <progress aria-label="Progress" value={progress} max={total} />}
    {message ?? progress}
  </div>
);
