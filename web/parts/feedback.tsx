import { useRef, useState } from 'preact/hooks';
import type { Feedback as Given } from '../../client/index.ts';
import { useAction } from '../state/action.ts';
import { client } from '../state/server.ts';
import { Failure, IconButton } from './buttons.tsx';
import { focus, hasKeyboard } from './forms.tsx';

const MAX_COMMENT_CHARS = 4000;

const THUMBS = [
  { score: 1, icon: 'thumb-up', label: 'Good answer' },
  { score: -1, icon: 'thumb-down', label: 'Bad answer' },
] as const;

/** A thumb is saved at once, and then a comment may follow. The same thumb again takes both back. */
export function Feedback({ runId, stored }: { runId: string; stored?: Given }) {
  const [given, setGiven] = useState(stored);
  const [comment, setComment] = useState<string>();
  const action = useAction('inline');
  const thumbs = useRef<HTMLSpanElement>(null);

  async function rate(score: Given['score']) {
    const isUndone = score === given?.score;
    if (isUndone) await client.runs.deleteFeedback(runId);
    setGiven(isUndone ? undefined : await client.runs.setFeedback(runId, { score }));
    setComment(isUndone ? undefined : (comment ?? given?.comment ?? ''));
  }
  function close() {
    setComment(undefined);
    thumbs.current?.querySelector<HTMLElement>('[aria-pressed=true]')?.focus();
  }
  async function send() {
    if (given) setGiven(await client.runs.setFeedback(runId, { ...given, comment: comment?.trim() || undefined }));
    close();
  }
  return (
    <>
      <span class="thumbs" ref={thumbs}>
        {THUMBS.map(({ score, ...thumb }) => (
          <IconButton
            key={score}
            {...thumb}
            aria-pressed={given?.score === score}
            {...action.button(() => rate(score))}
          />
        ))}
      </span>
      {(comment !== undefined || given?.comment || action.failure) && (
        <div class="feedback stack">
          {comment !== undefined ? (
            <form class="row end" {...action.form(send)}>
              <input
                ref={hasKeyboard() ? focus : undefined}
                aria-label="Comment"
                placeholder={`${given?.score === 1 ? 'What was good?' : 'What was wrong?'} (optional)`}
                dir="auto"
                maxLength={MAX_COMMENT_CHARS}
                value={comment}
                onInput={(event) => setComment(event.currentTarget.value)}
                onKeyDown={({ key }) => key === 'Escape' && close()}
              />
              <button {...action.submit}>Send comment</button>
              <IconButton icon="close" label="No comment" onClick={close} />
            </form>
          ) : (
            given?.comment && (
              <p class="row">
                <q dir="auto">{given.comment}</q>
                <IconButton icon="edit" label="Edit comment" onClick={() => setComment(given.comment)} />
              </p>
            )
          )}
          <Failure of={action} />
        </div>
      )}
    </>
  );
}
