import { ask } from './asking.ts';
import { PerConversation } from './per-conversation.ts';
import { report } from './server.ts';
import { thread } from './thread.ts';
import type { Content } from './turn.ts';

export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

/** As data URLs. A request may have 20 MB, and this leaves room for the text. */
const MAX_IMAGE_CHARS = 19_000_000;

interface Attachment {
  name: string;
  url: string;
}

const NOTHING = { text: '', images: [] as Attachment[] };

export const draft = new PerConversation('draft', NOTHING);

export async function attach(files: Iterable<File>): Promise<void> {
  for (const file of [...files]) await attachOne(file).catch(report);
}

export async function sendDraft(): Promise<void> {
  const { text, images } = draft.value;
  if (!text.trim() && images.length === 0) return;
  const parts = images.map(({ url }) => ({ type: 'image_url' as const, image_url: { url } }));
  const { id } = thread.value;
  if (await ask(contentOf(text, parts))) draft.change(id, () => NOTHING);
}

export function contentOf(text: string, attachments: Exclude<Content, string>): Content {
  if (attachments.length === 0) return text;
  return text.trim() ? [{ type: 'text', text }, ...attachments] : attachments;
}

async function attachOne(file: File): Promise<void> {
  if (!IMAGE_TYPES.includes(file.type) || file.size === 0)
    throw new Error(`${file.name} is not a PNG, JPEG, GIF or WebP image.`);
  const held = draft.value.images.reduce((sum, { url }) => sum + url.length, 0);
  if (held + (file.size * 4) / 3 > MAX_IMAGE_CHARS)
    throw new Error(`${file.name} is too large: a message can carry 14 MB of images.`);
  const url = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
  draft.set({ images: [...draft.value.images, { name: file.name, url }] });
}
