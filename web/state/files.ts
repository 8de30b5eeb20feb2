import { useEffect, useState } from 'preact/hooks';
import { type FileInfo, StepstreamError } from '../../client/index.ts';
import { fitPhoto } from './photos.ts';
import { client, explain } from './server.ts';

export async function upload(file: File, signal: AbortSignal): Promise<FileInfo> {
  // The browser would report a file that it cannot read as a server that it cannot reach.
  const first = await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => undefined);
  if (!first) throw new Error('It cannot be read. If it is a folder, attach the files in it.');
  if (first.byteLength === 0) throw new Error('It is empty.');
  return client.files.upload(await fitPhoto(file), { signal });
}

/** A plain link could not carry the key. */
export async function download(id: string, name: string): Promise<void> {
  save(await (await client.files.content(id)).arrayBuffer(), name);
}

/** For a file that a message has in itself. */
export function downloadDataUrl(url: string, name: string): void {
  const [header = '', data = ''] = url.split(/,(.*)/s);
  const isBase64 = /;base64$/i.test(header);
  save(isBase64 ? Uint8Array.from(atob(data), (char) => char.charCodeAt(0)) : decodeURIComponent(data), name);
}

/** The bytes get a type that no browser shows, whatever the file is. */
export function save(bytes: BlobPart, name: string): void {
  const href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

interface StoredFile {
  info?: FileInfo;
  /** An address for its bytes, if it is an image. */
  picture?: string;
  problem?: string;
}

/** What the server has under an id. */
export function useStoredFile(id: string | undefined): StoredFile {
  const [file, setFile] = useState<StoredFile>({});
  useEffect(() => {
    if (!id) return undefined;
    let [isWanted, picture] = [true, ''];
    const show = (found: StoredFile) => isWanted && setFile(found);
    async function load(id: string) {
      const info = await client.files.get(id);
      show({ info });
      if (!/^image\/(png|jpeg|gif|webp)$/.test(info.type)) return;
      const bytes = await (await client.files.content(id)).blob();
      if (isWanted) picture = URL.createObjectURL(bytes);
      show({ info, picture });
    }
    load(id).catch((error) => {
      const isGone = error instanceof StepstreamError && error.status === 404;
      show({ problem: isGone ? 'It is no longer on the server.' : explain(error) });
    });
    return () => {
      isWanted = false;
      URL.revokeObjectURL(picture);
    };
  }, [id]);
  return file;
}

export function sizeOf(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
