import { crc32 } from 'node:zlib';
import { type Entry, fromBufferPromise, type ZipFile } from 'yauzl';
import { maxUnpackedBytes } from './limits.ts';

export interface Part {
  path: string;
  /** As counted while unpacking it, whatever its header says. */
  size: number;
  read(maxBytes?: number): Promise<Buffer>;
}

/** Unpacks an archive without keeping anything, to learn the truth about it. Parts with a password are left out. */
export async function partsOf(bytes: Buffer): Promise<Part[] | 'too large' | 'damaged'> {
  const parts: Part[] = [];
  let room = maxUnpackedBytes(bytes.length);
  let isDamaged = false;
  try {
    // Nothing is written to disk, so an odd path is no reason to refuse an archive.
    const zip = await fromBufferPromise(bytes, { validateEntrySizes: false, decodeStrings: false });
    for await (const entry of zip.eachEntry()) {
      if (!entry.canDecodeFileData()) continue;
      let size = 0;
      let checksum = 0;
      for await (const piece of await zip.openReadStreamPromise(entry)) {
        size += piece.length;
        if (size > room) return 'too large';
        checksum = crc32(piece, checksum);
      }
      room -= size;
      isDamaged ||= checksum !== entry.crc32;
      const path = entry.fileNameRaw.toString().replaceAll('\\', '/');
      parts.push({ path, size, read: (maxBytes = size) => read(zip, entry, Math.min(size, maxBytes)) });
    }
  } catch {
    isDamaged = true;
  }
  return isDamaged ? 'damaged' : parts;
}

async function read(zip: ZipFile, entry: Entry, length: number): Promise<Buffer> {
  const content = Buffer.alloc(length);
  let filled = 0;
  for await (const piece of await zip.openReadStreamPromise(entry)) {
    filled += piece.copy(content, filled);
    if (filled === length) break;
  }
  return content;
}
