import { extname } from 'node:path';

export const IMAGE_TYPES = new Set(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);

export const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
export const XLSX = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet';

export const PDF = 'application/pdf';
export const ZIP = 'application/zip';
/** The container of older Office files, and of newer ones that have a password. */
export const COMPOUND_FILE = 'application/x-cfb';
export const UNKNOWN = 'application/octet-stream';

const TEXT_TYPES_BY_EXTENSION = new Map([
  ['.csv', 'text/csv'],
  ['.tsv', 'text/tab-separated-values'],
  ['.md', 'text/markdown'],
  ['.markdown', 'text/markdown'],
  ['.htm', 'text/html'],
  ['.html', 'text/html'],
  ['.json', 'application/json'],
  ['.jsonl', 'application/x-ndjson'],
  ['.ndjson', 'application/x-ndjson'],
  ['.xml', 'application/xml'],
  ['.yaml', 'application/yaml'],
  ['.yml', 'application/yaml'],
  ['.svg', 'image/svg+xml'],
]);

const TEXT_TYPE =
  /^(text\/[\w.+-]{1,80}|application\/([\w.+-]{1,80}[+-])?(json|ndjson|xml|yaml|toml|javascript|sql|rtf)|image\/svg\+xml)$/;

export async function typeBySignature(bytes: Buffer): Promise<string> {
  const { fileTypeFromBuffer } = await import('file-type');
  const type = (await fileTypeFromBuffer(bytes).catch(() => undefined))?.mime ?? UNKNOWN;
  const start = bytes.toString('latin1', 0, 1024);
  // The library looks at only three letters, with which "GIFTS,PRICE" begins too.
  if (type === 'image/gif' && !/^GIF8[79]a/.test(start)) return UNKNOWN;
  if (type === PDF && !hasPdfHeader(bytes)) return UNKNOWN;
  // Web applications often send a blank line first, which every PDF reader forgives.
  if (/^\s+%PDF-\d/.test(start)) return PDF;
  // An animated PNG is a PNG to whatever does not animate it.
  return type === 'image/apng' ? 'image/png' : type;
}

/** Readers look for it this far, past whatever a web application has printed first. Text may mention it too. */
export const hasPdfHeader = (bytes: Buffer): boolean => bytes.subarray(0, 1024).includes('%PDF-');

/** Also true of every format that is a zip archive inside. */
export const isZip = (bytes: Buffer): boolean => bytes.toString('latin1', 0, 4) === 'PK\x03\x04';

/** The kind of a file that is known to be text. The name comes first, since Windows declares a CSV to be Excel's. */
export function textType(
  { name = '', declaredType = '' }: { name?: string; declaredType?: string },
  bySignature: string,
): string {
  const declared = declaredType.replace(/;.*/s, '').trim().toLowerCase();
  const byName = TEXT_TYPES_BY_EXTENSION.get(extname(name).toLowerCase());
  return byName ?? [declared, bySignature].find((type) => TEXT_TYPE.test(type)) ?? 'text/plain';
}
