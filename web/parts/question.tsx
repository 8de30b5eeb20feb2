import { useState } from 'preact/hooks';
import { edit } from '../state/asking.ts';
import { contentOf } from '../state/draft.ts';
import { type Content, type Fork, partsOf, textOf } from '../state/turn.ts';
import { CopyButton, IconButton } from './buttons.tsx';
import { MessageFiles } from './files.tsx';
import { focus, isSendKey, submitting } from './forms.tsx';
import { Versions } from './versions.tsx';

interface Props {
  content: Content;
  position: number;
  isBusy: boolean;
  fork?: Fork;
}

export function Question({ content, position, isBusy, fork }: Props) {
  const [edited, setEdited] = useState<string>();
  const text = textOf(content);
  const attachments = partsOf(content).filter((part) => part.type !== 'text');

  if (edited !== undefined) {
    const canSend = !isBusy && (edited.trim() !== '' || attachments.length > 0);
    const send = submitting(async () => {
      if (canSend && (await edit(position, contentOf(edited, attachments)))) setEdited(undefined);
    });
    return (
      <form class="composer" onSubmit={send}>
        <textarea
          ref={focus}
          aria-label="Edited message"
          value={edited}
          onInput={(event) => setEdited(event.currentTarget.value)}
          onKeyDown={(event) => (event.key === 'Escape' ? setEdited(undefined) : isSendKey(event) && send(event))}
        />
        <div class="row end">
          <button type="button" onClick={() => setEdited(undefined)}>
            Cancel
          </button>
          <button type="submit" class="primary" disabled={!canSend}>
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
        <Versions fork={fork} of="question" disabled={isBusy} />
      </div>
    </article>
  );
}
