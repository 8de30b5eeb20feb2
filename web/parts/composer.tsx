import { useEffect, useRef } from 'preact/hooks';
import { stop } from '../state/asking.ts';
import { attach, draft, sendDraft } from '../state/draft.ts';
import { useSelected, useStore } from '../state/store.ts';
import { isBusy, thread } from '../state/thread.ts';
import { AttachButton, Attachments } from './attachments.tsx';
import { IconButton } from './buttons.tsx';
import { hasKeyboard, isSendKey, submitting } from './forms.tsx';
import { RunOptions } from './run-options.tsx';

export function Composer() {
  const { text, files } = useStore(draft);
  const busy = useSelected(thread, isBusy);
  const isSending = useSelected(thread, (value) => value.isSending);
  const id = useSelected(thread, (value) => value.id);
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (hasKeyboard()) field.current?.focus();
  }, [id]);

  function paste(event: ClipboardEvent) {
    const { files: pasted, types = [] } = event.clipboardData ?? {};
    // Office programs put a picture of the copied text beside the text.
    if (!pasted?.length || types.includes('text/plain')) return;
    event.preventDefault();
    attach(pasted);
  }
  return (
    <div class="composer">
      <Attachments files={files} />
      <textarea
        ref={field}
        aria-label="Message"
        placeholder="Ask anything"
        dir="auto"
        rows={1}
        value={text}
        readOnly={isSending}
        onInput={(event) => draft.set({ text: event.currentTarget.value })}
        onKeyDown={(event) => isSendKey(event) && submitting(sendDraft)(event)}
        onPaste={paste}
      />
      <div class="row">
        <AttachButton />
        <RunOptions />
        <IconButton
          class="send"
          icon={busy ? 'stop' : 'up'}
          label={busy ? 'Stop' : 'Send'}
          disabled={!busy && !text.trim() && files.length === 0}
          onClick={busy ? stop : sendDraft}
        />
      </div>
    </div>
  );
}
