import type { Response } from 'undici';
import { messageOf } from '../../src/support/errors.ts';

/** The first `limit` bytes after decompression. The rest is never downloaded. */
export async function readStart(response: Response, limit: number): Promise<{ bytes: Buffer; complete: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, limit)), complete: size <= limit };
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export function reasonOf(error: unknown): string {
  if (error instanceof AggregateError) return reasonOf(error.errors[0]);
  return error instanceof TypeError && error.cause ? reasonOf(error.cause) : messageOf(error);
}
