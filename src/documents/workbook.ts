import { createRequire } from 'node:module';
import { zipSync } from 'fflate';
import { fairShare } from '../support/fair-share.ts';
import { type Findings, TOO_LARGE_TO_READ, withText } from './inspection.ts';
import { MAX_SHEETS_BYTES, MAX_WORKBOOK_BYTES } from './limits.ts';
import { toMarkdown } from './markdown.ts';
import type { Part } from './zip.ts';

// Domino's own types are declared under another package's name, so it cannot be imported.
const domino: {
  createDocument(markup: string): {
    querySelector(selector: string): { getAttribute(name: string): string } | undefined;
  };
} = createRequire(import.meta.url)('@mixmark-io/domino');

const HIDDEN = /<(\w+:)?(row|col|sheet)\s[^<>]{0,500}\b(hidden="(1|true)"|state="(hidden|veryHidden)")/;

export const isWorkbook = ({ path }: Part): boolean => /\bworkbook\d*\.xml$/.test(path);
const isSheet = ({ path }: Part) => /\bworksheets\/[^/]+\.xml$/.test(path);
const isNeeded = ({ path }: Part) => /\.(xml|rels|vml)$/.test(path) && !/calcChain|pivotCache|externalLinks/.test(path);

/** The converter reads a whole workbook or nothing, so it is given a copy in which long sheets are cut short. */
export async function readWorkbook(parts: Part[]): Promise<Findings> {
  const sheetSizes = parts.filter(isSheet).map(({ size }) => size);
  const share = fairShare(sheetSizes, MAX_SHEETS_BYTES);
  const copy: Record<string, Buffer> = {};
  let room = MAX_WORKBOOK_BYTES;
  let isCut = false;
  let hidesSome = false;
  let firstSheet = '';
  for (const part of parts.filter(isNeeded)) {
    const isLong = isSheet(part) && part.size > share;
    room -= isLong ? share : part.size;
    if (room < 0) return TOO_LARGE_TO_READ;
    const xml = isLong ? endAtLastRow(await part.read(share)) : await part.read();
    copy[part.path] = xml;
    isCut ||= isLong;
    hidesSome ||= HIDDEN.test(xml.toString('latin1'));
    if (isWorkbook(part)) firstSheet = firstVisibleSheet(xml);
  }

  const markdown = toMarkdown(zipSync(copy, { level: 0 }), 'xlsx');
  if (typeof markdown !== 'string') return markdown;
  const note = markdown && hidesSome ? '[Hidden rows, columns and sheets are left out.]\n\n' : '';
  // The converter names sheets only where there are several.
  const heading = markdown.startsWith('|') ? `## ${firstSheet}\n\n` : '';
  return withText(note + heading + markdown, isCut);
}

/** Makes the start of a sheet a whole one, whose last row says that there were more. */
function endAtLastRow(start: Buffer): Buffer {
  const [opening = '', x = ''] = /^.*?<(\w+:)?sheetData>/s.exec(start.toString('latin1')) ?? [];
  const rowEnd = `</${x}row>`;
  const at = start.lastIndexOf(rowEnd);
  const note = `<${x}row><${x}c t="inlineStr"><${x}is><${x}t>(More rows are left out.)</${x}t></${x}is></${x}c>${rowEnd}`;
  const rows = start.subarray(0, at < 0 ? opening.length : at + rowEnd.length);
  return Buffer.concat([rows, Buffer.from(`${note}</${x}sheetData></${x}worksheet>`)]);
}

function firstVisibleSheet(workbook: Buffer): string {
  const visible = '[sheetid]:not([state=hidden]):not([state=veryHidden])';
  return domino.createDocument(workbook.toString()).querySelector(visible)?.getAttribute('name') ?? 'Sheet';
}
