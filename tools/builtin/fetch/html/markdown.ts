import { createRequire } from 'node:module';
import Turndown from 'turndown';

/** As much of the DOM as is used here. */
interface Element {
  textContent: string;
  getAttribute(name: string): string | null;
  setAttribute(name: string, value: string): void;
  removeAttribute(name: string): void;
  querySelector(selector: string): Element | undefined;
  querySelectorAll(selector: string): ArrayLike<Element>;
  remove(): void;
}

// Domino's own types are declared under another package's name, so it cannot be imported.
const domino: { createDocument(html: string, force: true): Element & { title: string; body: Element | null } } =
  createRequire(import.meta.url)('@mixmark-io/domino');

const CLUTTER =
  'script, style, noscript, template, svg, canvas, iframe, select, nav, [role=navigation], [hidden], [aria-hidden=true]';

const all = (root: Element, selector: string) => Array.from(root.querySelectorAll(selector));

/** The page's title and main content, with absolute links. */
export function toMarkdown(html: string, url: string): string {
  const document = domino.createDocument(html, true);
  const base = URL.parse(document.querySelector('base[href]')?.getAttribute('href') ?? '', url)?.href ?? url;
  for (const element of all(document, CLUTTER)) element.remove();
  const main = document.querySelector('main, [role=main]');
  const content = main?.textContent.trim() ? main : document.body;
  if (!content) return '';
  makeAbsolute(content, 'href', base);
  makeAbsolute(content, 'src', base);
  const markdown = converter().turndown(content);
  return document.title ? `Title: ${document.title}\n\n${markdown}` : markdown;
}

/** Drops what leads nowhere, such as `javascript:` links and images in `data:` addresses. */
function makeAbsolute(root: Element, attribute: string, base: string): void {
  for (const element of all(root, `[${attribute}]`)) {
    const url = URL.parse(element.getAttribute(attribute) ?? '', base);
    if (url && /^(https?|mailto):$/.test(url.protocol)) element.setAttribute(attribute, url.href);
    else element.removeAttribute(attribute);
  }
}

function converter(): Turndown {
  return new Turndown({ headingStyle: 'atx', codeBlockStyle: 'fenced', bulletListMarker: '-' })
    .addRule('preformatted', {
      filter: (node) => node.nodeName === 'PRE' && node.firstChild?.nodeName !== 'CODE',
      replacement: (_, pre: Element) => `\n\n\`\`\`\n${pre.textContent.trimEnd()}\n\`\`\`\n\n`,
    })
    .addRule('table', {
      // A table that holds tables or headings is a layout, and reads better as paragraphs.
      filter: (node) => node.nodeName === 'TABLE' && !node.querySelector('table, h1, h2, h3'),
      replacement: (_, table: Element) => `\n\n${tableOf(table)}\n\n`,
    });
}

function tableOf(table: Element): string {
  const inline = converter();
  const textOf = (cell: Element) => inline.turndown(cell).replace(/\s+/g, ' ').replaceAll('|', '\\|');
  const rows = all(table, 'tr').map((row) => all(row, 'th, td').map(textOf));
  const width = rows.reduce((widest, row) => Math.max(widest, row.length), 0);
  const [header, ...body] = rows;
  const columns = Array.from({ length: width }, (_, at) => header?.[at] ?? '');
  const lines = [columns, columns.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`);
  return [...all(table, 'caption').map(textOf), width > 0 ? lines.join('\n') : ''].join('\n\n');
}
