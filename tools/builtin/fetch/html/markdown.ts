import Turndown from 'turndown';
import { removeClutter } from './clutter.ts';
import { all, attribute, type Document, type Element, oneLine, parse } from './dom.ts';
import { spellFormulas } from './formulas.ts';
import { Links } from './links.ts';
import { MARKER, spellNumbers } from './numbers.ts';
import { tableRules } from './tables.ts';

export interface PageText {
  text: string;
  /** The addresses that the text gives by number, from 1. */
  links: string[];
}

/** The page's title and main content. */
export async function toMarkdown(html: string, url: string): Promise<PageText> {
  const document = parse(html);
  const { body } = document;
  if (!body) return { text: '', links: [] };
  const base = URL.parse(document.querySelector('base[href]')?.getAttribute('href') ?? '', url)?.href ?? url;
  // A drawing may have a title too.
  const title = all(document, 'title')
    .find((element) => !element.closest('svg'))
    ?.textContent.trim();
  await spellFormulas(body);
  removeClutter(body);
  const content = mainOf(document) ?? body;
  spellNumbers(content);
  const found = new Links(url, base);
  const { text, links } = found.fill(converter().use([tableRules, found.rules]).turndown(content));
  return { text: title ? `Title: ${oneLine(title)}\n\n${text}` : text, links };
}

function mainOf(document: Document): Element | undefined {
  const [main, ...others] = all(document, 'main, [role=main]').filter(({ textContent }) => textContent.trim());
  return others.every((other) => main?.contains(other)) ? main : undefined;
}

function converter(): Turndown {
  const turndown = new Turndown({ headingStyle: 'atx', emDelimiter: '*', br: '' });
  // A model reads this, and no renderer: a backslash before each bracket and underscore would only garble it.
  turndown.escape = (text) => text;
  return turndown
    .addRule('block', {
      filter: ['details', 'summary', 'legend', 'dialog'],
      replacement: (content) => `\n\n${content}\n\n`,
    })
    .addRule('preformatted', { filter: 'pre', replacement: (_, pre: Element) => codeBlock(pre) })
    .addRule('item', {
      filter: 'li',
      replacement(content, item: Element) {
        const marker = `${attribute(item, MARKER) || '-'} `;
        return content.trim() && `${marker}${content.trim().replace(/\n(?=.)/g, `\n${' '.repeat(marker.length)}`)}\n`;
      },
    });
}

function codeBlock(pre: Element): string {
  for (const lineBreak of all(pre, 'br')) lineBreak.replaceWith('\n');
  for (const line of all(pre, 'div, p, li, tr').reverse())
    if (!line.textContent.endsWith('\n') && !line.nextSibling?.textContent.startsWith('\n')) line.after('\n');
  const code = pre.textContent.trimEnd();
  const language = /language-(\S+)/.exec(attribute(pre.querySelector('code') ?? pre, 'class'))?.[1] ?? '';
  const longest = (code.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `\n\n${fence}${language}\n${code}\n${fence}\n\n`;
}
