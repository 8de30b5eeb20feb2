import { useEffect, useRef } from 'preact/hooks';
import { useAction } from '../state/action.ts';
import { stop } from '../state/asking.ts';
import { attach, draft, sendDraft } from '../state/draft.ts';
import { useSelected, useStore } from '../state/store.ts';
import { isAnswering, thread } from '../state/thread.ts';
import { AttachButton, Attachments } from './attachments.tsx';
import { IconButton } from './buttons.tsx';
import { hasKeyboard, isSendKey } from './forms.tsx';
import { RunOptions } from './run-options.tsx';

export function Composer() {
  const { text, files } = useStore(draft);
  const answering = useSelected(thread, isAnswering);
  const isLoading = useSelected(thread, (value) => value.isLoading);
  const isSending = useSelected(thread, (value) => value.isSending);
  const id = useSelected(thread, (value) => value.id);
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (hasKeyboard()) field.current?.focus();
  }, [id]);

  const [sending, stopping] = [useAction(), useAction()];
  const isEmpty = !text.trim() && files.length === 0;
  const backToField = () => hasKeyboard() && field.current?.focus();
  const send = (ifBusy: 'queue' | 'steer') => () => {
    backToField();
    return sendDraft(ifBusy);
  };
  function sendOnEnter(event: KeyboardEvent) {
    if (!isSendKey(event)) return;
    event.preventDefault();
    if (!isEmpty) sending.perform(send('queue'));
  }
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
        placeholder={answering ? 'Queue a message, or steer' : 'Ask anything'}
        dir="auto"
        rows={1}
        value={text}
        readOnly={isSending}
        onInput={(event) => draft.set({ text: event.currentTarget.value })}
        onKeyDown={sendOnEnter}
        onPaste={paste}
      />
      <div class="row controls">
        <AttachButton />
        <RunOptions />
        <div class="row sending">
          {answering && !isEmpty && (
            <>
              <button title="The model reads it before its next step" {...sending.button(send('steer'))}>
                Steer
              </button>
              <button title="It is sent when this answer has ended (Enter)" {...sending.button(send('queue'))}>
                Queue
              </button>
            </>
          )}
          {answering || isSending ? (
            <IconButton class="send" icon="stop" label="Stop" {...stopping.button(stop)} />
          ) : (
            <IconButton
              class="send"
              icon="up"
              label="Send"
              disabled={isEmpty || isLoading}
              {...sending.button(send('queue'))}
            />
          )}
        </div>
      </div>
    </div>
  );
}
