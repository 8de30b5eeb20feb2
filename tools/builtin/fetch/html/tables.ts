import type Turndown from 'turndown';
import { attribute, CELL, type Element, oneLine } from './dom.ts';
import { gridOf, type Row, TABLE } from './grid.ts';

const MAX_REPEATED_CHARS = 200;
/** A table without headings is a page's layout if one cell has more text than this. */
const MAX_DATA_CHARS = 2000;
/** The same, for a cell that has tables, headings or code in it. */
const MAX_STRUCTURED_CHARS = 300;

const isHeading = (cell: Element) =>
  cell.matches('th, [role=columnheader]') || cell.closest('thead, table')?.nodeName === 'THEAD';
const cellsIn = (row: Row) => [...new Set(row)].filter((cell) => cell !== undefined);

/** Has the converter write tables as Markdown's, which have one row of headings and no spans. */
export function tableRules(converter: Turndown): void {
  // The converter does a table's cells before the table.
  const contents = new Map<Element, string>();
  const grids = new Map<Element, Row[] | undefined>();
  const dataIn = (table?: Element | null) => {
    if (table && !grids.has(table)) {
      const grid = gridOf(table);
      grids.set(table, isLayout(grid) ? undefined : grid);
    }
    return table ? grids.get(table) : undefined;
  };
  const textOf = (cell?: Element) => (cell && contents.get(cell)) ?? '';

  converter.addRule('cell', {
    filter: (node: Element) => node.matches(`${CELL}, caption`),
    replacement(content, cell: Element) {
      contents.set(cell, content.split('\n').map(oneLine).filter(Boolean).join('<br>'));
      return `\n\n${content}\n\n`;
    },
  });
  converter.addRule('table', {
    filter: (node: Element) => node.matches(TABLE),
    replacement(content, table: Element) {
      const grid = dataIn(table);
      if (!grid) return `\n\n${content}\n\n`;
      const { titles, headings, body } = partsOf(grid, textOf);
      const caption = Array.from(table.children).find(({ nodeName }) => nodeName === 'CAPTION');
      const rows = [headings, ...body];
      const lines = isInData(table)
        ? rows.filter((row) => row.some(Boolean)).map((row) => row.join('; '))
        : linesOf(rows);
      return `\n\n${[textOf(caption), ...titles, lines.join('\n')].filter(Boolean).join('\n\n')}\n\n`;
    },
  });

  function isInData(table: Element): boolean {
    const outer = table.parentNode?.closest(TABLE);
    return outer ? Boolean(dataIn(outer)) || isInData(outer) : false;
  }
}

function isLayout(grid: Row[]): boolean {
  const [first = []] = grid;
  if (first.length < 2) return true;
  if (grid.length > 1 && grid.some((row) => cellsIn(row).filter(isHeading).length > (row === first ? 0 : 1)))
    return false;
  return grid.flatMap(cellsIn).some((cell) => {
    const { length } = oneLine(cell.textContent);
    if (!cell.querySelector('table, h1, h2, h3, pre')) return length > MAX_DATA_CHARS;
    return grid.length === 1 || length > MAX_STRUCTURED_CHARS;
  });
}

function partsOf(grid: Row[], textOf: (cell?: Element) => string) {
  const isFullWidth = (row: Row) => row.every((cell) => cell === row[0]);
  const isOfHeadings = (row: Row) =>
    cellsIn(row).some(isHeading) &&
    cellsIn(row).every((cell) => (isHeading(cell) ? attribute(cell, 'scope') !== 'row' : !textOf(cell)));
  const leading = (rows: Row[], fits: (row: Row, at: number) => boolean) =>
    rows.splice(
      0,
      Math.max(
        0,
        rows.findIndex((row, at) => !fits(row, at)),
      ),
    );

  const rows = [...grid];
  const titles = leading(rows, isFullWidth).map(([cell]) => textOf(cell));
  // A later row with one heading names a section, or is a row of data whose other cells are empty.
  const top = leading(rows, (row, at) => isOfHeadings(row) && (at === 0 || cellsIn(row).filter(isHeading).length > 1));
  // Many tables mark no headings, and have them first all the same. One that has a heading for each row does not.
  const [first = []] = rows;
  if (top.length === 0 && (isOfHeadings(first) || !cellsIn(first).some(isHeading))) top.push(...rows.splice(0, 1));
  const headings = first.map((_, column) =>
    cellsIn(top.map((row) => row[column]))
      .map(textOf)
      .filter(Boolean)
      .join(' / '),
  );
  const body = rows.map((row, at) =>
    row.map((cell, column) => {
      if (column > 0 && isFullWidth(row)) return '';
      const text = textOf(cell);
      if (text.length <= MAX_REPEATED_CHARS) return text;
      if (row[column - 1] === cell) return '(as to the left)';
      return rows[at - 1]?.[column] === cell ? '(as above)' : text;
    }),
  );
  return { titles, headings, body: body.filter((row) => row.some(Boolean)) };
}

function linesOf([headings = [], ...body]: string[][]): string[] {
  if (body.length === 0 && !headings.some(Boolean)) return [];
  const escaped = (text: string) => text.replace(/(\\*)\|/g, '$1$1\\|');
  return [headings, headings.map(() => '---'), ...body].map((row) => `| ${row.map(escaped).join(' | ')} |`);
}
