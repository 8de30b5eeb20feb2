import { readFileSync } from 'node:fs';
import { type ConvertErrorCode, formatFromBytes, initSync, toMarkdownBytes } from '@firecrawl/anydoc-wasm';
import { fromBufferPromise } from 'yauzl';
import { DAMAGED, type Findings, PROTECTED, TOO_LARGE_UNPACKED, withText } from './inspection.ts';
import { DOCX, XLSX } from './media-types.ts';

const MB = 1024 * 1024;

initSync({ module: readFileSync(new URL(import.meta.resolve('@firecrawl/anydoc-wasm/anydoc_wasm_bg.wasm'))) });

export async function readOffice(bytes: Buffer): Promise<Findings> {
  if (await isBomb(bytes).catch(() => false)) return TOO_LARGE_UNPACKED;
  const format = formatFromBytes(bytes);
  if (format !== 'docx' && format !== 'xlsx') return {};
  const identity: Findings = { type: format === 'docx' ? DOCX : XLSX, kind: 'document' };
  try {
    return { ...identity, ...withText(toMarkdownBytes(bytes, format)) };
  } catch (error) {
    const { code } = error as { code?: ConvertErrorCode };
    if (!code) throw error;
    if (code === 'resourceLimit') return { ...identity, problem: 'it is too large to read' };
    return { ...identity, ...(code === 'encrypted' ? PROTECTED : DAMAGED) };
  }
}

async function isBomb(bytes: Buffer): Promise<boolean> {
  let left = Math.min(Math.max(100 * bytes.length, 50 * MB), 500 * MB);
  const zip = await fromBufferPromise(bytes, { validateEntrySizes: false });
  for await (const entry of zip.eachEntry()) {
    for await (const piece of await zip.openReadStreamPromise(entry)) {
      left -= piece.length;
      if (left < 0) return true;
    }
  }
  return false;
}
