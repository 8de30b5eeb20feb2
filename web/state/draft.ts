import { ask, type IfBusy } from './asking.ts';
import { upload } from './files.ts';
import { PerConversation } from './per-conversation.ts';
import { explain, report } from './server.ts';
import { thread } from './thread.ts';
import type { Content } from './turn.ts';

/** A file is uploaded as soon as it is attached, so a draft has only its id to keep. */
export interface Attachment {
  key: string;
  name: string;
  id?: string;
  refusal?: string;
}

const NOTHING = { text: '', files: [] as Attachment[] };

export const draft = new PerConversation('draft', NOTHING);

/** The uploads that have not ended, by their attachments' keys. They go one at a time, to leave connections free. */
const uploads = new Map<string, { cancel: AbortController; ended: Promise<void> }>();

export function attach(files: Iterable<File>): void {
  const conversation = thread.value.id;
  for (const file of [...files]) {
    const key = crypto.getRandomValues(new Uint32Array(2)).join('-');
    const cancel = new AbortController();
    const settle = (outcome: Partial<Attachment>) => {
      uploads.delete(key);
      for (const id of new Set([conversation, thread.value.id]))
        draft.change(id, (before) => ({
          ...before,
          files: before.files.map((each) => (each.key === key ? { ...each, ...outcome } : each)),
        }));
    };
    const ended = Promise.all([...uploads.values()].map((earlier) => earlier.ended))
      .then(() => upload(file, cancel.signal))
      .then(
        ({ id, name }) => settle({ id, name }),
        (error) => settle({ refusal: explain(error) }),
      );
    uploads.set(key, { cancel, ended });
    draft.set({ files: [...draft.value.files, { key, name: file.name }] });
  }
}

/** The server deletes an upload that no message uses. */
export function detach({ key }: Attachment): void {
  uploads.get(key)?.cancel.abort();
  draft.set({ files: draft.value.files.filter((each) => each.key !== key) });
}

export const problemWith = ({ key, id, refusal }: Attachment): string | undefined =>
  id || uploads.has(key) ? undefined : (refusal ?? 'Its upload was cut off. Attach it again.');

let waitsForUploads = false;

export async function sendDraft(ifBusy: IfBusy): Promise<void> {
  if (waitsForUploads) return;
  const { id } = thread.value;
  waitsForUploads = true;
  await Promise.all(draft.value.files.map(({ key }) => uploads.get(key)?.ended));
  waitsForUploads = false;
  if (id !== thread.value.id) return report('The message was not sent: you left while its files were uploading.');
  const { text, files } = draft.value;
  if (!text.trim() && files.length === 0) return;
  const missing = files.find((file) => !file.id);
  if (missing) return report(`${missing.name} is not attached. ${problemWith(missing) ?? 'It is still uploading.'}`);
  const parts = files.map(({ id: file_id, name: filename }) => ({
    type: 'file' as const,
    file: { file_id, filename },
  }));
  if (await ask(contentOf(text, parts), ifBusy)) draft.change(id, () => NOTHING);
}

export function contentOf(text: string, attachments: Exclude<Content, string>): Content {
  if (attachments.length === 0) return text;
  return text.trim() ? [{ type: 'text', text }, ...attachments] : attachments;
}
