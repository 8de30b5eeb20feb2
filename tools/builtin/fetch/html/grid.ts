import { HIDDEN_CELL } from './clutter.ts';
import { all, attribute, CELL, type Element } from './dom.ts';

export const TABLE = 'table, [role=table], [role=grid]';
const ROW = 'tr, [role=row]';
// HTML's own limit.
const MAX_COLSPAN = 1000;

/** A cell stands in every slot that it spans. */
export type Row = (Element | undefined)[];

const numberOf = (cell: Element, name: string) =>
  Number.parseInt(attribute(cell, name) || attribute(cell, `aria-${name}`), 10);
const widthOf = (cell: Element) => Math.min(MAX_COLSPAN, Math.max(1, numberOf(cell, 'colspan') || 1));
const sum = (cells: Element[]) => cells.reduce((total, cell) => total + widthOf(cell), 0);
const shown = (cells: Element[]) => cells.filter((cell) => !cell.hasAttribute(HIDDEN_CELL));

/** A table's cells where a browser puts them, in rows of equal length. */
export function gridOf(table: Element): Row[] {
  const placeOf = ({ parentNode }: Element) => ['THEAD', 'TBODY', 'TFOOT'].indexOf(parentNode?.nodeName ?? '');
  const rows = all(table, ROW)
    .filter((row) => row.closest(TABLE) === table)
    .sort((a, b) => placeOf(a) - placeOf(b));
  const cellsByRow = rows.map((row) => all(row, CELL).filter((cell) => cell.closest(ROW) === row));
  const shownWidth = cellsByRow.reduce((widest, cells) => Math.max(widest, sum(shown(cells))), 0);
  const grid: Row[] = rows.map(() => []);
  const starts = new Set<number>();
  for (const [top, cells] of cellsByRow.entries()) {
    const slots = grid[top] ?? [];
    // A hidden cell keeps its place if the row has room, for its heading may be hidden by a class that is unknown here.
    const hasRoom = slots.filter(Boolean).length + sum(cells) <= shownWidth;
    let left = 0;
    for (const cell of hasRoom ? cells : shown(cells)) {
      // A grid that leaves cells out says where the others stand.
      left = Math.max(left, Math.min(MAX_COLSPAN, numberOf(cell, 'colindex') || 0) - 1);
      while (slots[left]) left++;
      starts.add(left);
      const [height, width] = [numberOf(cell, 'rowspan'), widthOf(cell)];
      // A span ends with its group of rows, and a span of 0 goes that far.
      const bottom = height === 0 ? rows.length : top + Math.max(1, height || 1);
      for (let at = top; at < bottom && rows[at]?.parentNode === rows[top]?.parentNode; at++) {
        const covered = grid[at] ?? [];
        for (let column = left; column < left + width; column++) covered[column] ??= cell;
      }
      left += width;
    }
  }
  // A column in which no cell starts is only the far end of a span.
  const columns = [...starts].sort((a, b) => a - b);
  return grid.filter((slots) => slots.length > 0).map((slots) => columns.map((column) => slots[column]));
}
