import { fairShare } from '../../../src/support/fair-share.ts';
import { breakBefore, cutExcerpt } from '../../../src/tools/excerpt.ts';
import { MAX_RESULT_CHARS } from '../../../src/tools/result.ts';
import { ToolOutput } from '../../../src/tools/tool.ts';
import type { Page } from './page-reader.ts';

/** Leaves room for the lines between pages, and for the notes that say they were cut. */
const PART_CHARS = MAX_RESULT_CHARS - 1000;
const MAX_HEADING_CHARS = 5000;
/** A start that the model chose itself moves back to its line's, but not so far that reading on gets nowhere. */
const MAX_REWIND_CHARS = 500;
// A table may be indented in a list, or quoted.
const TABLE_ROW = /^[ >]*\|/;
const TABLE_RULE = /^[ >]*\|( ?:?-+:? ?\|)+\s*$/;

const headerOf = ({ url, note }: Page, notes: string[] = []) =>
  [`URL: ${url}`, ...notes, ...(note ? [note] : []), ''].join('\n');

const excerptOf = (page: Page, header: string, start = 0) => ({
  offset: start - header.length,
  total: page.text.length,
});

/** The caller gets all of it. The model's copy is cut to its limit, and told where to read on. */
export function wholePage(page: Page, notes: string[]): ToolOutput {
  const header = headerOf(page, notes);
  return new ToolOutput(header + page.text, [], { excerpt: excerptOf(page, header) });
}

/** Several pages share what a model reads of a result, so that a long one does not push out those after it. */
export function severalPages(pages: Page[]): string {
  const share = fairShare(
    pages.map((page) => headerOf(page).length + page.text.length),
    PART_CHARS,
  );
  return pages
    .map((page) => cutExcerpt(headerOf(page) + page.text, share, excerptOf(page, headerOf(page))))
    .join('\n\n---\n\n');
}

export function partOfPage(page: Page, wanted: number, notes: string[]): ToolOutput {
  const { text } = page;
  if (wanted >= text.length) throw new Error(`"start" is past the end: ${page.url} has ${text.length} characters.`);
  const start = breakBefore(text, wanted, MAX_REWIND_CHARS);
  const headings = headingsAt(page, start);
  const header =
    headerOf(page, [...notes, `[From character ${start} of ${text.length}.]`, '']) +
    (headings.length <= MAX_HEADING_CHARS ? headings : '');
  const excerpt = excerptOf(page, header, start);
  return new ToolOutput(cutExcerpt(header + text.slice(start), PART_CHARS, excerpt), [], { excerpt });
}

/** The lines that head the table in which this position lies, if it lies in one. */
function headingsAt({ text, hasHeadingLine }: Page, position: number): string {
  if (hasHeadingLine) return position > 0 ? text.slice(0, text.indexOf('\n') + 1) : '';
  const lineStart = text.lastIndexOf('\n', position - 1) + 1;
  const [line = ''] = text.slice(lineStart).split('\n', 1);
  if (!TABLE_ROW.test(line)) return '';
  const above = text.slice(0, lineStart).split('\n').slice(0, -1);
  if (TABLE_RULE.test(line)) return `${above.at(-1)}\n`;
  const top = above.findLastIndex((row) => !TABLE_ROW.test(row)) + 1;
  return TABLE_RULE.test(above[top + 1] ?? '') ? `${above[top]}\n${above[top + 1]}\n` : '';
}
