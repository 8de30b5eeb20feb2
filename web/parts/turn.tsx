import { memo } from 'preact/compat';
import { useAction } from '../state/action.ts';
import { regenerate } from '../state/asking.ts';
import { curlOf } from '../state/curl.ts';
import { visit } from '../state/navigation.ts';
import { answerOf, type Fork, type Summary, type Turn } from '../state/turn.ts';
import { CopyButton, IconButton } from './buttons.tsx';
import { Feedback } from './feedback.tsx';
import { Question } from './question.tsx';
import { Steps } from './steps.tsx';
import { Versions } from './versions.tsx';

const EARLY_ENDS: Record<string, string> = {
  length: 'The answer reached its length limit.',
  refusal: 'The model declined to answer.',
  empty: 'The model gave no answer.',
  max_iterations: 'The run reached its limit of model calls.',
  budget: 'The token budget is spent.',
  cancelled: 'Stopped.',
};

interface Props {
  turn: Turn;
  position: number;
  isBusy: boolean;
  questionFork?: Fork;
  answerFork?: Fork;
}

export const TurnView = memo(({ turn, position, isBusy, questionFork, answerFork }: Props) => {
  const { runId, phase, summary, failure, pending } = turn;
  const question = turn.input.findLast((message) => message.role === 'user');
  const earlyEnd = phase === 'ended' && EARLY_ENDS[summary?.stop_reason ?? ''];
  return (
    <div class="turn">
      {question && <Question content={question.content} position={position} isBusy={isBusy} fork={questionFork} />}
      <article class="answer" aria-label="Answer" aria-busy={phase === 'running'}>
        <Steps key={runId} turn={turn} />
        {phase === 'running' && <div class="pulse" />}
        {phase === 'paused' && pending.length === 0 && <StepControls turn={turn} />}
        {earlyEnd && <p class="notice">{earlyEnd}</p>}
        {failure && (
          <p class="banner bad" role="alert">
            The run failed. {failure}
          </p>
        )}
        {phase === 'ended' && (
          <div class="row actions">
            <Versions fork={answerFork} of="answer" disabled={isBusy} />
            <CopyButton label="Copy answer" text={() => answerOf(turn)} />
            {question && summary && (
              <IconButton icon="again" label="Regenerate" disabled={isBusy} onClick={() => regenerate(position)} />
            )}
            {summary && <Feedback key={runId} runId={runId} stored={summary.feedback} />}
            {question && <CopyButton icon="terminal" label="Copy as curl" text={() => curlOf(turn)} />}
            {summary && <Usage {...summary} />}
          </div>
        )}
      </article>
    </div>
  );
});

function StepControls({ turn: { steps, notUndone } }: { turn: Turn }) {
  const canUndo = steps.some(({ type, status }) => type === 'tool_call' && status !== 'discarded');
  const action = useAction();
  return (
    <div class="banner">
      <span>
        {notUndone?.length ? `Undone, but ${notUndone.join(', ')} had already run.` : 'Paused between steps.'}
      </span>
      <button disabled={!canUndo} {...action.button(() => visit.live?.undo())}>
        Undo step
      </button>
      <button class="primary" {...action.button(() => visit.live?.resume())}>
        Next step
      </button>
    </div>
  );
}

function Usage({ model, usage }: Summary) {
  const about = usage.estimated ? '~' : '';
  const facts = [
    model,
    `${about}${usage.prompt_tokens.toLocaleString()} in, ${about}${usage.completion_tokens.toLocaleString()} out`,
    usage.cached_tokens && `${usage.cached_tokens.toLocaleString()} cached`,
    usage.cost && `cost ${Number(usage.cost.toPrecision(2))}`,
  ];
  return (
    <small class="usage" title="The model, and its tokens">
      {facts.filter(Boolean).join(' · ')}
    </small>
  );
}
