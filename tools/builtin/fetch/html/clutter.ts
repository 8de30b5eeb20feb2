import { all, attribute, CELL, type Element, oneLine } from './dom.ts';

const CLUTTER = 'script, style, noscript, template, svg, canvas, iframe, select, rp, nav, [role=navigation]';
const HIDING_STYLE = /(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)/i;
const MAX_HIDDEN_CHARS = 100;

/** Marks a cell that takes no room. Only its table can tell whether the cells after it should move up. */
export const HIDDEN_CELL = 'data-hidden-cell';

/** Takes out what a reader of the page does not see, or does not read. */
export function removeClutter(root: Element): void {
  for (const cell of all(root, CELL)) nameIcon(cell);
  for (const element of all(root, CLUTTER)) element.remove();
  for (const element of all(root, '[hidden], [style], .sortkey').filter(isHidden)) {
    if (!element.matches(CELL)) element.remove();
    else {
      element.textContent = '';
      element.setAttribute(HIDDEN_CELL, '');
    }
  }
  // This marks what is seen, but said again nearby. A tick that is all of its cell is not.
  for (const element of all(root, '[aria-hidden=true]')) {
    const isAllOfCell = element.closest(CELL)?.textContent.trim() === element.textContent.trim();
    if (!isAllOfCell && !element.matches('tr')) element.remove();
  }
}

/** What a style hides is a sort key or a stale price if it is short, and a tab or a folded section if it is long. */
function isHidden(element: Element): boolean {
  if (element.hasAttribute('hidden')) return attribute(element, 'hidden') !== 'until-found';
  if (element.matches('.sortkey')) return true;
  if (!HIDING_STYLE.test(attribute(element, 'style')) || element.matches('body, tr, tbody, table')) return false;
  return oneLine(element.textContent).length <= MAX_HIDDEN_CHARS;
}

/** A cell that holds only an icon would read as empty. */
function nameIcon(cell: Element): void {
  const icon = cell.querySelector('svg') ?? cell.querySelector('[aria-label], [title]');
  if (!icon || cell.textContent.trim() !== icon.textContent.trim() || cell.querySelector('img[alt]')) return;
  if (icon.textContent.trim() && !icon.matches('svg')) return;
  const labelled = cell.querySelector('[aria-label], [title]') ?? icon;
  cell.textContent = attribute(labelled, 'aria-label') || attribute(labelled, 'title') || icon.textContent || '[icon]';
}
