import { memo } from 'preact/compat';
import { useState } from 'preact/hooks';
import type { Step } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { Picture } from '../markdown/outside.tsx';
import { answerCall } from '../state/asking.ts';
import { indented, isJson } from '../state/json.ts';
import type { Pending, Turn } from '../state/turn.ts';
import { Approval } from './approval.tsx';
import { ChildRun, type StepsView, taskOf } from './child-run.tsx';
import { ToolFiles } from './files.tsx';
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
  /** Draws a sub-agent's steps. */
  Steps: StepsView;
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
  const isOpen = choice ?? (waitsFor !== undefined && waitsFor.question === undefined);
  const [icon, status] = statusOf(props);
  const childId = call.parent_step_id || call.hidden ? undefined : call.run_id;
  const name = childId ? call.name.replace(/^agents\./, '') : call.name;
  // An open sub-agent's own steps show how far it is, and what it has found.
  const showsChild = isOpen && childId !== undefined;
  const preview = childId ? taskOf(call.arguments) : call.arguments;
  return (
    <section class={`tool tool-${icon}`} aria-label={`${childId ? 'Sub-agent' : 'Tool call'} ${name}`}>
      <details open={isOpen} onToggle={({ currentTarget: { open } }) => open !== isOpen && choose(open)}>
        <summary>
          <Icon name={icon} />
          {childId && <Icon name="agent" />}
          <strong>{name}</strong>
          <span class="preview">{isOpen ? '' : preview?.slice(0, PREVIEW_CHARS)}</span>
          <small>{status}</small>
          <Icon name="right" />
        </summary>
        {isOpen && (childId ? <Delegation id={childId} {...props} /> : <Details {...props} />)}
      </details>
      {!result && call.progress && !showsChild && <Progress {...call.progress} />}
      {result?.images && (
        <div class="tool-part files">
          {result.images.map((url, at) => (
            <Picture key={at} url={url} alt={`From ${call.name}`} />
          ))}
        </div>
      )}
      {result?.files && !showsChild && <ToolFiles files={result.files} />}
      {result?.sources && !showsChild && (isOpen || !result.hosted) && (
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

const Delegation = ({ id, call, result, phase, Steps }: Props & { id: string }) => (
  <>
    <p class="tool-part task" dir="auto">
      {taskOf(call.arguments)}
    </p>
    <ChildRun id={id} phase={result ? 'ended' : phase} Steps={Steps} />
    {result && !result.success && <Code label="Result" text={result.content} />}
  </>
);

const Progress = ({ message, progress, total }: NonNullable<Call['progress']>) => (
  <div class="tool-part row quiet">
    {total !== undefined && progress !== undefined && <progress aria-label="Progress" value={progress} max={total} />}
    {message ?? progress}
  </div>
);
