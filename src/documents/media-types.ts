import { extname } from 'node:path';

export const IMAGE_TYPES = new Set(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);

export const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
export const XLSX = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet';

/** DOCX and XLSX, also as templates and with macros. */
export const OFFICE_TYPES = new Set([
  DOCX,
  'application/vnd.openxmlformats-officedocument.wordprocessingml.template',
  'application/vnd.ms-word.document.macroenabled.12',
  'application/vnd.ms-word.template.macroenabled.12',
  XLSX,
  'application/vnd.openxmlformats-officedocument.spreadsheetml.template',
  'application/vnd.ms-excel.sheet.macroenabled.12',
  'application/vnd.ms-excel.template.macroenabled.12',
]);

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

/** The kind of a file that is known to be text. The name comes first, since Windows declares a CSV to be Excel's. */
export function textType(
  { name = '', declaredType = '' }: { name?: string; declaredType?: string },
  bySignature: string,
): string {
  const declared = declaredType.replace(/;.*/s, '').trim().toLowerCase();
  const byName = TEXT_TYPES_BY_EXTENSION.get(extname(name).toLowerCase());
  return byName ?? [declared, bySignature].find((type) => TEXT_TYPE.test(type)) ?? 'text/plain';
}
