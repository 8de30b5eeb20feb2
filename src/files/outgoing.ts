import { filenameOf, parseStoredUrl, urlOf, withUrl } from '../log/attachments.ts';
import type { FileForm, FileInfo } from '../protocol/files.ts';
import { type Attachment, type Message, mapAttachments, type Part } from '../protocol/messages.ts';
import type { FileStore, StoredFile } from '../store/file-store.ts';
import { isObject, type JsonObject } from '../support/json.ts';
import { type Bytes, type Fillings, filled, slotFor } from '../support/slots.ts';

// Stored files in what leaves the server for a caller or a hook: a page, a run, an event.

/** The fields that lead to messages and steps. Any other, such as `metadata`, is the caller's own, and stays as it is. */
const LEADS = ['data', 'input', 'messages', 'history', 'joining', 'steps', 'step'];

const DELETED: Part = { type: 'text', text: '[A file was here. It has been deleted.]' };

interface Changes {
  attachment(part: Attachment): Part;
  /** `others` are the files that the step has beside its images. */
  images(urls: string[], others: FileInfo[]): JsonObject;
}

export const infoOf = ({ id, name, type, size }: StoredFile): FileInfo => ({ id, name, type, size });

/** Whether the value needs `withSlots` before it may leave. */
export function hasFiles(value: unknown): boolean {
  let found = false;
  visit(value, (part) => {
    found ||= (typeof part !== 'string' && 'stored' in part) || storedIdOf(part) !== undefined;
  });
  return found;
}

export function storedIdsIn(value: unknown): Set<string> {
  const ids = new Set<string>();
  visit(value, (part) => {
    const id = storedIdOf(part);
    if (id) ids.add(id);
  });
  return ids;
}

/** The value as callers see it, with a slot for the bytes of each file that is inline. */
export async function withSlots<Value>(
  store: FileStore,
  value: Value,
  form: FileForm = 'inline',
): Promise<{ value: Value; fillings: Fillings }> {
  const files = new Map<string, StoredFile | undefined>();
  const fillings = new Map<string, Bytes>();
  for (const id of storedIdsIn(value)) {
    const file = await store.find(id);
    files.set(id, file);
    if (file && form === 'inline') fillings.set(id, { size: file.size, read: () => store.read(file) });
  }
  return { value: change(value, form === 'ids' ? asIds(files) : inline(files)) as Value, fillings };
}

/** The value as callers see it, with every file in memory. */
export async function withFiles<Value>(store: FileStore, value: Value, form?: FileForm): Promise<Value> {
  if (!hasFiles(value)) return value;
  const slotted = await withSlots(store, value, form);
  return filled(slotted.value, slotted.fillings);
}

const storedIdOf = (part: Attachment | string) => parseStoredUrl(typeof part === 'string' ? part : urlOf(part))?.id;

type Found = Map<string, StoredFile | undefined>;

function inline(files: Found): Changes {
  const slotted = (url: string) => {
    const stored = parseStoredUrl(url);
    return stored ? files.get(stored.id) && stored.header + slotFor(stored.id) : url;
  };
  return {
    attachment({ stored, ...part }) {
      const url = urlOf(part);
      if (url === undefined) return part;
      const shown = slotted(url);
      return shown === undefined ? DELETED : withUrl(part, shown);
    },
    images: (urls) => ({ images: urls.flatMap((url) => slotted(url) ?? []) }),
  };
}

function asIds(files: Found): Changes {
  return {
    attachment({ stored, ...part }) {
      const id = storedIdOf(part);
      return id ? { type: 'file', file: { file_id: id, filename: filenameOf(part) } } : part;
    },
    images(urls, others) {
      const ids = urls.flatMap((url) => storedIdOf(url) ?? []);
      const images = ids.flatMap((id) => files.get(id) ?? []).map(infoOf);
      return ids.length > 0 ? { images: undefined, files: [...images, ...others] } : {};
    },
  };
}

function visit(value: unknown, see: (part: Attachment | string) => void): void {
  if (Array.isArray(value)) for (const item of value) visit(item, see);
  if (!isObject(value)) return;
  if (Array.isArray(value.content)) for (const part of value.content as Part[]) if (part.type !== 'text') see(part);
  if (Array.isArray(value.images)) for (const url of value.images) see(url);
  for (const field of LEADS) visit(value[field], see);
}

function change(value: unknown, changes: Changes): unknown {
  if (Array.isArray(value)) return value.map((item) => change(item, changes));
  if (!isObject(value)) return value;
  if (Array.isArray(value.content)) return mapAttachments(value as Message, changes.attachment);
  if (Array.isArray(value.images))
    return { ...value, ...changes.images(value.images, (value.files ?? []) as FileInfo[]) };
  const inner = LEADS.filter((field) => field in value).map((field) => [field, change(value[field], changes)]);
  return { ...value, ...Object.fromEntries(inner) };
}
