import { memo } from 'preact/compat';
import { useAction } from '../state/action.ts';
import { liveRun, regenerate, tryAgain } from '../state/asking.ts';
import { curlOf } from '../state/curl.ts';
import { answerOf, type Summary, type Turn, textOf, undoneTools, withoutPastWaits } from '../state/turn.ts';
import { ActionButton, CopyButton, IconAction } from './buttons.tsx';
import { Feedback } from './feedback.tsx';
import { Question } from './question.tsx';
import { Steps } from './steps.tsx';
import { Arrows } from './versions.tsx';
import { Steering } from './waiting-messages.tsx';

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
  isLast: boolean;
}

export const TurnView = memo(({ turn, position, isBusy, isLast }: Props) => {
  const { runId, input, phase, summary, failure, pending, versions } = turn;
  const question = input.findLast((message) => message.role === 'user');
  return (
    <div class="turn">
      {input.slice(0, question && input.indexOf(question)).map(({ role, content }, at) => (
        // Only a program posts more than one message at a time, but the model reads them all.
        <p key={at} class="notice" dir="auto">
          {role}: {textOf(content ?? '')}
        </p>
      ))}
      {question && (
        <Question
          content={question.content}
          runId={runId}
          position={position}
          isBusy={isBusy}
          versions={versions?.question}
        />
      )}
      <article class="answer" aria-label="Answer" aria-busy={phase === 'running'}>
        <Steps key={runId} turn={withoutPastWaits(turn)} />
        <Remarks turn={turn} />
        {phase === 'running' && <div class="pulse" />}
        {phase === 'paused' && pending.length === 0 && <StepControls turn={turn} />}
        {failure && (
          <div class="banner bad" role="alert">
            <span>The run failed. {failure}</span>
            {isLast && (
              <ActionButton disabled={isBusy} does={tryAgain}>
                Try again
              </ActionButton>
            )}
          </div>
        )}
        {phase === 'ended' && (
          <div class="row actions">
            {versions?.answer && <Arrows versions={versions.answer} of="answer" disabled={isBusy} />}
            <CopyButton label="Copy answer" text={() => answerOf(turn)} />
            {question && summary && (
              <IconAction icon="again" label="Regenerate" disabled={isBusy} does={() => regenerate(position)} />
            )}
            {summary && <Feedback key={runId} runId={runId} stored={summary.feedback} />}
            {question && <CopyButton icon="terminal" label="Copy as curl" text={() => curlOf(turn)} />}
            {summary && !turn.isCut && <Usage {...summary} />}
          </div>
        )}
      </article>
      <Steering turn={turn} />
    </div>
  );
});

/** What the steps do not tell. */
function Remarks({ turn }: { turn: Turn }) {
  const { phase, summary, steps, isCut, seen: { news = [], lostText } = {} } = turn;
  const undone = undoneTools(turn);
  const cut = steps.length > 0 ? 'This branch leaves the answer here.' : 'This message has no answer on this branch.';
  const remarks = [
    ...news,
    undone.length > 0 && `Undone, but ${undone.join(', ')} had already run.`,
    phase === 'ended' && (isCut ? cut : EARLY_ENDS[summary?.stop_reason ?? '']),
    lostText && 'The server lost the text above while it was down, so the model will not read it.',
  ];
  return (
    <>
      {lostText && (
        <p class="lost" dir="auto">
          {lostText}
        </p>
      )}
      {remarks.filter(Boolean).map((remark, at) => (
        <p key={at} class="notice">
          {remark}
        </p>
      ))}
    </>
  );
}

function StepControls({ turn: { steps } }: { turn: Turn }) {
  const canUndo = steps.some(({ type, status }) => type === 'tool_call' && status !== 'discarded');
  const action = useAction();
  return (
    <div class="banner">
      <span>Paused between steps.</span>
      <div class="row end">
        <button disabled={!canUndo} {...action.button(() => liveRun().undo())}>
          Undo step
        </button>
        <button {...action.button(() => liveRun().runToEnd())}>Run to the end</button>
        <button class="primary" {...action.button(() => liveRun().nextStep())}>
          Next step
        </button>
      </div>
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
