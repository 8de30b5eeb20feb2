import { unqueue } from '../state/asking.ts';
import type { Queued } from '../state/thread.ts';
import { type Content, partsOf, questionsIn, type Turn, textOf, unreadIn } from '../state/turn.ts';
import { ActionButton } from './buttons.tsx';

// Messages that the server has taken, and that the model has not read.

export function Steering({ turn }: { turn: Turn }) {
  const state = turn.phase === 'ended' ? 'The run ended before the model had read this.' : 'The model reads this next.';
  return unreadIn(turn).map((content, at) => (
    <article key={at} class="question waiting" aria-label="Steering message">
      <Bubble content={content} />
      <small>{state}</small>
    </article>
  ));
}

export const Queue = ({ queued }: { queued: Queued[] }) =>
  queued.map(({ runId, input }) => (
    <article key={runId} class="question waiting" aria-label="Queued message">
      {questionsIn(input).map((content, at) => (
        <Bubble key={at} content={content} />
      ))}
      <small class="row">
        Queued
        <ActionButton class="chip" does={() => unqueue(runId)}>
          Remove
        </ActionButton>
      </small>
    </article>
  ));

function Bubble({ content }: { content: Content }) {
  const files = partsOf(content).filter(({ type }) => type !== 'text').length;
  return (
    <p class="bubble" dir="auto">
      {textOf(content)}
      {files > 0 && <small> ({files === 1 ? 'one file' : `${files} files`})</small>}
    </p>
  );
}
