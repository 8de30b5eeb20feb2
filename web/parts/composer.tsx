import { useEffect, useRef } from 'preact/hooks';
import { stop } from '../state/asking.ts';
import { attach, draft, IMAGE_TYPES, sendDraft } from '../state/draft.ts';
import { useSelected, useStore } from '../state/store.ts';
import { isBusy, thread } from '../state/thread.ts';
import { IconButton } from './buttons.tsx';
import { hasKeyboard, isSendKey, submitting } from './forms.tsx';
import { RunOptions } from './run-options.tsx';

export function Composer() {
  const { text, images } = useStore(draft);
  const busy = useSelected(thread, isBusy);
  const isSending = useSelected(thread, (value) => value.isSending);
  const id = useSelected(thread, (value) => value.id);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (hasKeyboard()) field.current?.focus();
  }, [id]);

  function paste(event: ClipboardEvent) {
    const { files, types = [] } = event.clipboardData ?? {};
    // Office programs put a picture of the copied text beside the text.
    if (!files?.length || types.includes('text/plain')) return;
    event.preventDefault();
    attach(files);
  }
  return (
    <div class="composer">
      {images.length > 0 && (
        <ul class="attachments">
          {images.map((image) => (
            <li key={image}>
              <img src={image.url} alt={image.name} />
              <IconButton
                icon="close"
                label={`Remove ${image.name}`}
                onClick={() => draft.set({ images: images.filter((each) => each !== image) })}
              />
            </li>
          ))}
        </ul>
      )}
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
        <input
          ref={picker}
          type="file"
          accept={IMAGE_TYPES.join()}
          multiple
          hidden
          onInput={({ currentTarget: input }) => {
            attach(input.files ?? []);
            input.value = '';
          }}
        />
        <IconButton icon="image" label="Attach images" onClick={() => picker.current?.click()} />
        <RunOptions />
        <IconButton
          class="send"
          icon={busy ? 'stop' : 'up'}
          label={busy ? 'Stop' : 'Send'}
          disabled={!busy && !text.trim() && images.length === 0}
          onClick={busy ? stop : sendDraft}
        />
      </div>
    </div>
  );
}
