import { all, attribute, type Element, type Node, oneLine } from './dom.ts';

// A page tells numbers apart by position and style. As plain text, 10⁶ would be 106, and a price beside another one.

const BREAKS =
  /^(ADDRESS|ARTICLE|ASIDE|BLOCKQUOTE|BR|CAPTION|D[DLT]|DIV|FIG.*|FOOTER|FORM|H[1-6R]|HEADER|LI|[OU]L|P|SECTION|SUMMARY|T[DHR]|TABLE)$/;
/** These change how a part of a word or number looks, and do not set it apart. */
const STYLES = /^(B|BIG|EM|FONT|I|MARK|STRONG|U|WBR)$/;
const CONTROLS = /^(A|BUTTON|LABEL|TIME)$/;

const hasStyle = (element: Element, style: RegExp) => style.test(attribute(element, 'style'));
const hasClass = (element: Element, name: RegExp) => name.test(attribute(element, 'class'));

/** Writes out, as text, whatever keeps one number from being read as another. */
export function spellNumbers(root: Element): void {
  // Inner ones first, as in a power of a power.
  for (const element of all(root, 'sup, sub, s, del, strike, rt, [style], [class]').reverse()) {
    if (!element.textContent.trim()) continue;
    if (element.matches('sup') || hasStyle(element, /vertical-align\s*:\s*super/i)) spellRaised(element, '^');
    else if (element.matches('sub') || hasStyle(element, /vertical-align\s*:\s*sub/i)) spellRaised(element, '_');
    else if (isStruck(element)) surround(element, '~~', '~~');
    else if (element.nodeName === 'RT') surround(element, '(', ')');
  }
  for (const input of all(root, 'input')) spellInput(input);
  for (const list of all(root, 'ol')) numberItems(list);
  separateNeighbours(root);
}

const isStruck = (element: Element) =>
  /^(S|DEL|STRIKE)$/.test(element.nodeName) ||
  hasStyle(element, /line-through/i) ||
  hasClass(element, /(^|\s)(line-through|[\w-]*strike-?(through|out)|([\w-]+-)?text-strike)(\s|$)/i) ||
  attribute(element, 'data-a-strike') === 'true';

/** Inside the element, so that a cell or an item stays where it is. */
function surround(element: Element, before: string, after: string): void {
  element.firstChild?.before(before);
  element.lastChild?.after(after);
}

/** The first character after this element, if it is on the same line. */
function charAfter(element: Element): string {
  for (let node: Node | null = element; node && !BREAKS.test(node.nodeName); node = node.parentNode)
    for (let next = node.nextSibling; next; next = next.nextSibling)
      if (next.textContent) return next.textContent.charAt(0);
  return '';
}

function spellRaised(element: Element, mark: '^' | '_'): void {
  if (BREAKS.test(element.nodeName)) return;
  const text = oneLine(element.textContent);
  const link = element.querySelector('a[href]') ?? element.closest('a[href]');
  const isNote =
    /^\[.*\]$/.test(text) ||
    (link?.textContent.trim() === element.textContent.trim() && /#/.test(attribute(link, 'href')));
  const slash = element.nextSibling;
  const denominator = /^\s*[/⁄∕]\s*$/.test(slash?.textContent ?? '') ? slash?.nextSibling : undefined;
  if (mark === '^' && denominator?.nodeName === 'SUB') {
    // The space keeps a whole number apart from its fraction. The denominator has had its mark already.
    element.replaceWith(
      ` ${text}/${denominator.textContent.replace(/^_\(?|\)$/g, '')}${/\d/.test(charAfter(denominator as Element)) ? ' ' : ''}`,
    );
    slash?.remove();
    denominator.remove();
  } else if (isNote && text.length <= 30) element.textContent = `[^${text.replace(/^\[|\]$/g, '')}]`;
  else if (!/^(st|nd|rd|th|[®™©*†‡])$/.test(text)) {
    const isBare = /^\d+$/.test(text)
      ? !/\d/.test(charAfter(element))
      : /^\p{L}$/u.test(text) && !/[\p{L}\d]/u.test(charAfter(element));
    surround(element, isBare ? mark : `${mark}(`, isBare ? '' : ')');
  }
}

function spellInput(input: Element): void {
  const type = attribute(input, 'type').toLowerCase();
  if (/^(checkbox|radio)$/.test(type)) input.replaceWith(input.hasAttribute('checked') ? '[x] ' : '[ ] ');
  else if (/^(text|number|date|)$/.test(type) && attribute(input, 'value'))
    input.replaceWith(` ${attribute(input, 'value')} `);
}

/** Holds what stands before an item of an ordered list. */
export const MARKER = 'data-marker';

function numberItems(list: Element): void {
  const items = all(list, 'li').filter((item) => item.closest('ol, ul, menu') === list);
  const step = list.hasAttribute('reversed') ? -1 : 1;
  const numberIn = (element: Element, name: string, otherwise: number) => {
    const number = Number.parseInt(attribute(element, name), 10);
    return Number.isNaN(number) ? otherwise : number;
  };
  let next = numberIn(list, 'start', step < 0 ? items.length : 1);
  for (const item of items) {
    const number = numberIn(item, 'value', next);
    item.setAttribute(MARKER, `${markerOf(number, attribute(item, 'type') || attribute(list, 'type'))}.`);
    next = number + step;
  }
}

const ROMAN_DIGITS = ['', 'i', 'ii', 'iii', 'iv', 'v', 'vi', 'vii', 'viii', 'ix'];

/** A legal text refers to its clause (c) by that letter. */
function markerOf(number: number, type: string): string {
  if (!/^[ai]$/i.test(type) || number < 1 || number > (/a/i.test(type) ? 26 : 39)) return String(number);
  const marker = /a/i.test(type) ? (number + 9).toString(36) : 'x'.repeat(number / 10) + ROMAN_DIGITS[number % 10];
  return type === type.toUpperCase() ? marker.toUpperCase() : marker;
}

/** Puts a space between texts that only a style sheet held apart. */
function separateNeighbours(root: Element): void {
  let [last, closed, opened] = ['', '', ''];
  const visit = (node: Node) => {
    if (node.nodeName === '#text' && node.textContent) {
      if (needsSpace(last + node.textContent.charAt(0), closed, opened)) node.textContent = ` ${node.textContent}`;
      [last, closed, opened] = [node.textContent.slice(-1), '', ''];
    }
    if (node.nodeName.startsWith('#')) return;
    // Highlighted code is full of elements that mean no space.
    const isCode = node.nodeName === 'PRE' || node.nodeName === 'CODE';
    if (isCode || BREAKS.test(node.nodeName)) last = '';
    if (isCode) return;
    const setsApart = !STYLES.test(node.nodeName);
    if (setsApart && !CONTROLS.test(opened)) opened = node.nodeName;
    for (let child = node.firstChild; child; child = child.nextSibling) visit(child);
    if (setsApart && !CONTROLS.test(closed)) closed = node.nodeName;
    if (BREAKS.test(node.nodeName)) last = '';
  };
  visit(root);
}

/** `pair` is the characters on either side of where one element has `closed`, another has `opened`, or both. */
function needsSpace(pair: string, closed: string, opened: string): boolean {
  if (!closed && !opened) return false;
  if (/^(\d[\d\p{Sc}]|~[\d\p{Sc}~]|\d~)$/u.test(pair)) return true;
  if (!closed || !opened) return false;
  if (CONTROLS.test(closed) && CONTROLS.test(opened)) return /^[\p{L}\d]{2}$/u.test(pair);
  return /^(\p{L}[\d\p{Sc}]|\d\p{L}|\p{Ll}\p{Lu}|%\d|\d[-−+])$/u.test(pair);
}
