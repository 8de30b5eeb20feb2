import { type Inspection, inspect } from '../documents/inspect.ts';
import { fileIdOf, filenameOf, isInline, urlOf } from '../log/attachments.ts';
import type { Attachment } from '../protocol/messages.ts';
import type { Content, FileStore } from '../store/file-store.ts';
import { parseDataUrl } from './data-url.ts';
import { measure, unread } from './intake.ts';
import { readText } from './text.ts';

export interface Preview {
  text?: string;
  /** Of bytes that are new. They are to be stored with this, since another reading might find more. */
  inspection?: Inspection;
}

/** The text that a model would read of an attachment. Nothing is stored to find it. */
export async function preview(store: FileStore, owner: string, part: Attachment): Promise<Preview> {
  const url = urlOf(part);
  if (!isInline(url)) return textIn(store, await store.find(fileIdOf(part) ?? '', owner));
  const { declaredType, pieces } = parseDataUrl(url);
  const { hash, size } = await measure(pieces());
  const known = (await store.findContent(owner, hash)) ?? (await store.findContent(owner, unread(hash)));
  if (known) return textIn(store, known);
  const inspection = await inspect({ size, name: filenameOf(part), declaredType, owner, read: pieces });
  return { text: inspection.text, inspection };
}

const textIn = async (store: FileStore, content: Content | undefined): Promise<Preview> =>
  content?.textBytes === undefined ? {} : { text: await readText(store, content, content.textBytes) };
