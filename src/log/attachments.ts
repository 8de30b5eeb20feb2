import type { Attachment } from '../protocol/messages.ts';

// Logs and messages keep an attachment as it was sent, except that a data URL has its file's id in place of its bytes:
// `data:image/png;base64,@ID`. That is no base64, so no request can have it.
// What was stored in log format 1 may still have the bytes themselves.

const STORED = /^(data:[^,]*;base64,)@([0-9A-Z]{26})$/i;

export const storedUrl = (header: string, fileId: string): string => `${header}@${fileId}`;

export function parseStoredUrl(url: string | undefined): { header: string; id: string } | undefined {
  const [, header, id] = STORED.exec(url ?? '') ?? [];
  return header && id ? { header, id } : undefined;
}

export const urlOf = (part: Attachment): string | undefined =>
  part.type === 'image_url' ? part.image_url.url : (part.file.file_data ?? undefined);

export const withUrl = (part: Attachment, url: string): Attachment =>
  part.type === 'image_url'
    ? { ...part, image_url: { ...part.image_url, url } }
    : { ...part, file: { ...part.file, file_data: url } };

export const filenameOf = (part: Attachment): string | undefined =>
  (part.type === 'file' && part.file.filename) || undefined;

/** The stored file that a part stands for, whichever way it came. */
export const fileIdOf = (part: Attachment): string | undefined =>
  (part.type === 'file' && part.file.file_id) || parseStoredUrl(urlOf(part))?.id;

/** A data URL that still has its bytes. */
export const isInline = (url: string | undefined): url is string =>
  /^data:/i.test(url ?? '') && !STORED.test(url ?? '');
