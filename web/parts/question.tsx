import { useState } from 'preact/hooks';
import { useAction } from '../state/action.ts';
import { edit } from '../state/asking.ts';
import { contentOf } from '../state/draft.ts';
import { type Content, partsOf, textOf, type Versions } from '../state/turn.ts';
import { CopyButton, IconButton } from './buttons.tsx';
import { MessageFiles } from './files.tsx';
import { focus, isSendKey } from './forms.tsx';
import { Arrows } from './versions.tsx';

interface Props {
  content: Content;
  runId: string;
  position: number;
  isBusy: boolean;
  versions?: Versions;
}

export function Question({ content, runId, position, isBusy, versions }: Props) {
  // The same part shows another branch's message at this position, and an edit is not meant for that.
  const [change, setChange] = useState<{ of: string; text: string }>();
  const edited = change?.of === runId ? change.text : undefined;
  const setEdited = (text: string | undefined) => setChange(text === undefined ? undefined : { of: runId, text });
  const action = useAction();
  const text = textOf(content);
  const attachments = partsOf(content).filter((part) => part.type !== 'text');

  if (edited !== undefined) {
    const canSend = !isBusy && (edited.trim() !== '' || attachments.length > 0);
    const { onSubmit: send } = action.form(async () => {
      if (canSend && (await edit(position, contentOf(edited, attachments)))) setEdited(undefined);
    });
    return (
      <form class="composer" onSubmit={send}>
        <textarea
          ref={focus}
          aria-label="Edited message"
          dir="auto"
          value={edited}
          onInput={(event) => setEdited(event.currentTarget.value)}
          onKeyDown={(event) => (event.key === 'Escape' ? setEdited(undefined) : isSendKey(event) && send(event))}
        />
        <div class="row end">
          <button type="button" onClick={() => setEdited(undefined)}>
            Cancel
          </button>
          <button class="primary" disabled={!canSend} {...action.submit}>
            Send edit
          </button>
        </div>
      </form>
    );
  }
  return (
    <article class="question" aria-label="Your message">
      <MessageFiles parts={attachments} />
      {text && (
        <p class="bubble" dir="auto">
          {text}
        </p>
      )}
      <div class="row actions">
        <CopyButton label="Copy message" text={() => text} />
        <IconButton icon="edit" label="Edit message" disabled={isBusy} onClick={() => setEdited(text)} />
        {versions && <Arrows versions={versions} of="question" disabled={isBusy} />}
      </div>
    </article>
  );
}
