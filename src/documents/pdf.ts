import { readFileSync } from 'node:fs';
import { init } from '@embedpdf/pdfium';
import { MEGABYTE } from '../support/memory.ts';
import { retireProcess } from '../support/process-jobs.ts';
import { DAMAGED, type Findings, PROTECTED, TOO_LARGE_UNPACKED, withText } from './inspection.ts';
import { LIMITS, MAX_TEXT_CHARS, maxUnpackedBytes } from './limits.ts';

/** PDFium's codes for a password that is needed, and for an encryption that it does not know. */
const ENCRYPTION_ERRORS = [4, 5];
const HYPHEN_AT_LINE_END = '\ufffe';
const OWN_MEMORY_BYTES = 32 * MEGABYTE;
const WASM_PAGE_BYTES = 65_536;

// PDFium is the PDF reader of Chrome. Its functions take and return addresses in its own memory.
const pdfium = await init({ wasmBinary: readFileSync(new URL(import.meta.resolve('@embedpdf/pdfium/pdfium.wasm'))) });
const runtime = pdfium.pdfium as typeof pdfium.pdfium & {
  HEAPU8: Uint8Array;
  wasmExports: { memory: { grow(pages: number): number } };
};
pdfium.PDFiumExt_Init();

export function readPdf(bytes: Buffer): Findings {
  // PDFium unpacks a stream whole, in pieces that it then joins, so it needs twice the room.
  const memory = limitMemory(OWN_MEMORY_BYTES + 2 * maxUnpackedBytes(bytes.length));
  try {
    return withMemory(bytes.length, (address) => {
      runtime.HEAPU8.set(bytes, address);
      const document = pdfium.FPDF_LoadMemDocument(address, bytes.length, '');
      if (!document) {
        return ENCRYPTION_ERRORS.includes(pdfium.FPDF_GetLastError()) ? { ...PROTECTED, isUnusable: true } : DAMAGED;
      }
      const findings = readPages(document);
      pdfium.FPDF_CloseDocument(document);
      return findings;
    });
  } catch (error) {
    if (!memory.hasRunOut) throw error;
    retireProcess();
    return TOO_LARGE_UNPACKED;
  }
}

/** PDFium has no limit of its own, and stops without saying why when its memory cannot grow. */
function limitMemory(maxBytes: number): { hasRunOut: boolean } {
  const { memory } = runtime.wasmExports;
  const state = { hasRunOut: false };
  memory.grow = (pages) => {
    state.hasRunOut = runtime.HEAPU8.length + pages * WASM_PAGE_BYTES > Math.min(maxBytes, LIMITS.wasmMb * MEGABYTE);
    if (state.hasRunOut) throw new RangeError('PDFium may have no more memory.');
    return Object.getPrototypeOf(memory).grow.call(memory, pages);
  };
  return state;
}

function readPages(document: number): Findings {
  const pages = pdfium.FPDF_GetPageCount(document);
  const formInfo = pdfium.PDFiumExt_OpenFormFillInfo();
  const form = pdfium.PDFiumExt_InitFormFillEnvironment(document, formInfo);
  let text = '';
  let hasPage = false;
  let hasText = false;
  for (let index = 0; index < pages && text.length <= MAX_TEXT_CHARS; index++) {
    const page = pdfium.FPDF_LoadPage(document, index);
    const content = page ? [textOf(page), ...fieldsOf(page, form)].join('\n').trim() : '';
    pdfium.FPDF_ClosePage(page);
    hasPage ||= page !== 0;
    hasText ||= content !== '';
    const label = `Page ${index + 1}`;
    text += index ? '\n\n' : '';
    text += content ? `[${label}]\n${content}` : `[${label} ${page ? 'has no text layer' : 'is damaged'}]`;
  }
  pdfium.PDFiumExt_ExitFormFillEnvironment(form);
  pdfium.PDFiumExt_CloseFormFillInfo(formInfo);
  if (!hasPage) return DAMAGED;
  return { pages, ...(hasText ? withText(text) : { problem: 'it has no text layer' }) };
}

function textOf(page: number): string {
  const layer = pdfium.FPDFText_LoadPage(page);
  const count = Math.max(0, pdfium.FPDFText_CountChars(layer));
  const text = readString(2 * (count + 1), (address) => 2 * pdfium.FPDFText_GetText(layer, 0, count, address));
  pdfium.FPDFText_ClosePage(layer);
  return text.replaceAll('\r\n', '\n').replaceAll(HYPHEN_AT_LINE_END, '-');
}

/** What is filled into a form is no part of its page's text. */
function fieldsOf(page: number, form: number): string[] {
  return Array.from({ length: pdfium.FPDFPage_GetAnnotCount(page) }).flatMap((_, index) => {
    const annotation = pdfium.FPDFPage_GetAnnot(page, index);
    const [name, value] = [pdfium.FPDFAnnot_GetFormFieldName, pdfium.FPDFAnnot_GetFormFieldValue].map((get) => {
      const size = get(form, annotation, 0, 0);
      return readString(size, (address) => get(form, annotation, address, size));
    });
    pdfium.FPDFPage_CloseAnnot(annotation);
    return value ? `[Field ${name}: ${value}]` : [];
  });
}

/** `write` returns how many bytes of UTF-16 it wrote, with the NUL that ends them. */
function readString(size: number, write: (address: number) => number): string {
  return withMemory(size, (address) => {
    const length = Math.max(0, write(address) - 2);
    return Buffer.from(runtime.HEAPU8.buffer, address, length).toString('utf16le');
  });
}

function withMemory<T>(size: number, use: (address: number) => T): T {
  const address = runtime.wasmExports.malloc(size);
  if (!address) throw new RangeError('PDFium has no memory left.');
  const result = use(address);
  runtime.wasmExports.free(address);
  return result;
}
