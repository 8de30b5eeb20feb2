import { DAMAGED, type Findings, PROTECTED, TOO_LARGE_UNPACKED, withText } from './inspection.ts';
import { formatFromBytes, toMarkdown } from './markdown.ts';
import { DOCX, isZip, typeBySignature, XLSX, ZIP } from './media-types.ts';
import { isWorkbook, readWorkbook } from './workbook.ts';
import { partsOf } from './zip.ts';

/** Reads a zip archive or a compound file, either of which may turn out to be a DOCX or an XLSX. */
export async function readOffice(bytes: Buffer): Promise<Findings> {
  if (!isZip(bytes)) return !formatFromBytes(bytes) && toMarkdown(bytes, 'docx') === PROTECTED ? PROTECTED : {};

  const parts = await partsOf(bytes);
  if (parts === 'too large') return TOO_LARGE_UNPACKED;
  if (parts === 'damaged') return DAMAGED;

  // What an archive is may be written anywhere in it, so its first bytes did not settle that.
  const type = await typeBySignature(bytes);
  const document = (usualType: string, findings: Findings): Findings => ({
    type: type === ZIP ? usualType : type,
    kind: 'document',
    ...(findings.text?.trim() === '' ? { problem: 'it has no text' } : findings),
  });
  const format = formatFromBytes(bytes);
  if (format === 'xlsx' && parts.some(isWorkbook)) return document(XLSX, await readWorkbook(parts));
  if (format !== 'docx') return { type, kind: 'other' };
  const markdown = toMarkdown(bytes, 'docx');
  return document(DOCX, typeof markdown === 'string' ? withText(markdown) : markdown);
}
