import { all, attribute, CELL, type Element, oneLine } from './dom.ts';

const UNSEEN = 'script, style, noscript, template, rp';
/** These take room, and so keep apart what is on either side. */
const UNREAD = 'svg, canvas, iframe, select, nav, [role=navigation]';
const ICON_FONT = 'i[class], span[class*=icon]';
const HIDING_STYLE = /(^|;)\s*(display\s*:\s*none|visibility\s*:\s*hidden)/i;
const MAX_HIDDEN_CHARS = 100;

/** Marks a cell that takes no room. Only its table can tell whether the cells after it should move up. */
export const HIDDEN_CELL = 'data-hidden-cell';

/** Takes out what a reader of the page does not see, or does not read. */
export function removeClutter(root: Element): void {
  for (const cell of all(root, CELL)) nameIcon(cell);
  for (const element of all(root, UNSEEN)) element.remove();
  for (const select of all(root, 'select')) if (select.closest(CELL)) select.before(` ${chosenIn(select)}`);
  for (const element of all(root, UNREAD)) if (!element.matches(CELL)) element.replaceWith(' ');
  for (const element of all(root, '[hidden], [style], .sortkey').filter(isHidden)) {
    if (!element.matches(CELL)) element.remove();
    else {
      element.textContent = '';
      element.setAttribute(HIDDEN_CELL, '');
    }
  }
  for (const element of all(root, '[aria-hidden=true]')) if (isSaidAgain(element)) element.remove();
}

const chosenIn = (select: Element) =>
  (select.querySelector('option[selected]') ?? select.querySelector('option'))?.textContent ?? '';

/** `aria-hidden` is meant for what is seen, but said again nearby. Pages also put it on all that is behind a dialog. */
function isSaidAgain(element: Element): boolean {
  if (element.closest('pre')) return true;
  const text = oneLine(element.textContent);
  const isAllOfCell = oneLine(element.closest(CELL)?.textContent ?? '') === text && element.closest(CELL);
  if (isAllOfCell || element.matches('tr') || text.length > MAX_HIDDEN_CHARS || /^[-−+]$/.test(text)) return false;
  return !/\d/.test(text) || /\d/.test(element.parentNode?.textContent.replace(element.textContent, '') ?? '');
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
  const icon =
    cell.querySelector('svg') ?? cell.querySelector('[aria-label], [title]') ?? cell.querySelector(ICON_FONT);
  if (!icon || cell.textContent.trim() !== icon.textContent.trim() || cell.querySelector('img[alt]')) return;
  if (icon.textContent.trim() && !icon.matches('svg')) return;
  const labelled = cell.querySelector('[aria-label], [title]') ?? icon;
  const name = attribute(labelled, 'aria-label') || attribute(labelled, 'title') || icon.textContent.trim();
  // Its class is all that tells a tick from a cross.
  cell.textContent = name || `[${oneLine(`icon ${attribute(icon, 'class')}`).slice(0, MAX_HIDDEN_CHARS)}]`;
}
