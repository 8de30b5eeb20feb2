import { readFileSync } from 'node:fs';
import { type ConvertErrorCode, initSync, toMarkdownBytes } from '@firecrawl/anydoc-wasm';
import { MEGABYTE } from '../support/memory.ts';
import { retireProcess } from '../support/process-jobs.ts';
import { DAMAGED, type Findings, PROTECTED, TOO_LARGE_TO_READ } from './inspection.ts';
import { LIMITS } from './limits.ts';

export { formatFromBytes } from '@firecrawl/anydoc-wasm';

const wasm = initSync({
  module: readFileSync(new URL(import.meta.resolve('@firecrawl/anydoc-wasm/anydoc_wasm_bg.wasm'))),
});

// The library grows its memory by 64 KB at a time, and V8 collects garbage each time, which makes a large sheet
// several times slower. So it is made to take its memory at once. Pages that are never written to cost nothing.
const RESERVED_BYTES = (LIMITS.wasmMb - 16) * MEGABYTE;
const { __wbindgen_export: allocate, __wbindgen_export4: free } = wasm;
free(allocate(RESERVED_BYTES, 1), RESERVED_BYTES, 1);

/** The document as Markdown, or why it cannot be had. */
export function toMarkdown(bytes: Uint8Array, format: 'docx' | 'xlsx'): string | Findings {
  try {
    return toMarkdownBytes(bytes, format);
  } catch (error) {
    const { code } = error as { code?: ConvertErrorCode };
    // An error without a code is a trap, which is how the library runs out of memory.
    if (!code) retireProcess();
    if (!code || code === 'resourceLimit') return TOO_LARGE_TO_READ;
    return code === 'encrypted' ? PROTECTED : DAMAGED;
  }
}
