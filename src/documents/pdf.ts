import { readFileSync } from 'node:fs';
import { init } from '@embedpdf/pdfium';
import { DAMAGED, type Findings, MAX_TEXT_CHARS, PROTECTED, TOO_LARGE_UNPACKED, withText } from './inspection.ts';

/** PDFium's codes for a password that is needed, and for an encryption that it does not know. */
const ENCRYPTION_ERRORS = [4, 5];

// PDFium is the PDF reader of Chrome. Its functions take and return addresses in its own memory.
const pdfium = await init({ wasmBinary: readFileSync(new URL(import.meta.resolve('@embedpdf/pdfium/pdfium.wasm'))) });
const runtime = pdfium.pdfium as typeof pdfium.pdfium & { HEAPU8: Uint8Array };
pdfium.PDFiumExt_Init();

export function readPdf(bytes: Buffer): Findings {
  try {
    return withMemory(bytes.length, (address) => {
      runtime.HEAPU8.set(bytes, address);
      const document = pdfium.FPDF_LoadMemDocument(address, bytes.length, '');
      if (!document) {
        return { ...(ENCRYPTION_ERRORS.includes(pdfium.FPDF_GetLastError()) ? PROTECTED : DAMAGED), isUnusable: true };
      }
      const findings = readPages(document);
      pdfium.FPDF_CloseDocument(document);
      return findings;
    });
  } catch (error) {
    if (error instanceof Error && error.name === 'RuntimeError') return TOO_LARGE_UNPACKED;
    throw error;
  }
}

function readPages(document: number): Findings {
  const pages = pdfium.FPDF_GetPageCount(document);
  let text = '';
  let hasText = false;
  for (let index = 0; index < pages && text.length <= MAX_TEXT_CHARS; index++) {
    const page = pdfium.FPDF_LoadPage(document, index);
    const content = textOf(page);
    pdfium.FPDF_ClosePage(page);
    hasText ||= content !== '';
    text += `${index ? '\n\n' : ''}[Page ${index + 1}]\n${content}`;
  }
  return { pages, ...(hasText ? withText(text) : { problem: 'it has no text layer' }) };
}

function textOf(page: number): string {
  const layer = pdfium.FPDFText_LoadPage(page);
  const count = Math.max(0, pdfium.FPDFText_CountChars(layer));
  const text = withMemory(2 * (count + 1), (address) => {
    const written = pdfium.FPDFText_GetText(layer, 0, count, address);
    return Buffer.from(runtime.HEAPU8.buffer, address, 2 * Math.max(0, written - 1)).toString('utf16le');
  });
  pdfium.FPDFText_ClosePage(layer);
  return text.replaceAll('\r\n', '\n').trim();
}

function withMemory<T>(size: number, use: (address: number) => T): T {
  const address = runtime.wasmExports.malloc(size);
  const result = use(address);
  runtime.wasmExports.free(address);
  return result;
}
