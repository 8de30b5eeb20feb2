import type Turndown from 'turndown';
import { attribute, CELL, type Element, oneLine } from './dom.ts';

/** Addresses stand in the text while they come to less than this, or less than this share of it. */
const MAX_INLINE_CHARS = 4000;
const MAX_INLINE_SHARE = 0.15;
// HTML's parser lets no NUL through, so no page has this in its text.
const PLACEHOLDER = /\0(\d+)\0/g;

/** Collects a page's addresses while it is converted, and then writes them where they leave room for its text. */
export class Links {
  readonly #page: string;
  readonly #base: string;
  readonly #found: string[] = [];

  constructor(page: string, base: string) {
    this.#page = page.replace(/#.*/, '');
    this.#base = base;
  }

  rules = (converter: Turndown): void => {
    converter.addRule('link', {
      filter: 'a',
      replacement: (content, link: Element) => {
        const target = this.#placeholderFor(attribute(link, 'href'));
        const text = content.trim() || oneLine(attribute(link, 'aria-label') || attribute(link, 'title'));
        if (!target || !text) return content;
        // A link around headings and paragraphs cannot be written as one.
        return text.includes('\n') ? `${content.trimEnd()} [link]${target}\n\n` : `[${text}]${target}`;
      },
    });
    converter.addRule('image', {
      filter: 'img',
      replacement: (_, image: Element) => {
        const text = oneLine(attribute(image, 'alt') || attribute(image, 'title'));
        // In a link, the link's address is the one that matters.
        const target = image.closest('a[href]') ? '' : this.#placeholderFor(attribute(image, 'src'));
        // With no address it is mostly a stand-in for a picture that a script loads, or else a cell's only content.
        return target || (text && image.closest(`a[href], ${CELL}`)) ? `![${text}]${target}` : '';
      },
    });
  };

  /** Empty for what leads to this same page or nowhere, as a `javascript:` link or a `data:` image does. */
  #placeholderFor(address: string): string {
    const url = address && URL.parse(address, this.#base);
    if (!url || !/^(https?|mailto):$/.test(url.protocol)) return '';
    // A fragment that starts with a slash is a page of its own to a script.
    if (url.href.replace(/#(?![/!]).*/, '') === this.#page) return '';
    return `\0${this.#found.push(url.href) - 1}\0`;
  }

  /** `links` are the addresses that were given numbers, from 1. */
  fill(markdown: string): { text: string; links: string[] } {
    const addressAt = (index = '') => this.#found[Number(index)] ?? '';
    const inline = markdown.replace(PLACEHOLDER, (_, at: string) => `(${addressAt(at).replace(/[()]/g, '\\$&')})`);
    const numbers = new Map<string, number>();
    const numbered = markdown.replace(PLACEHOLDER, (_, at: string) => {
      if (!numbers.has(addressAt(at))) numbers.set(addressAt(at), numbers.size + 1);
      return `[${numbers.get(addressAt(at))}]`;
    });
    if (inline.length - numbered.length <= Math.max(MAX_INLINE_CHARS, numbered.length * MAX_INLINE_SHARE))
      return { text: inline, links: [] };
    const links = [...numbers.keys()];
    const note =
      '[Links are numbered, and listed at the end. To follow one, call again with this URL and "link": its number.]';
    return { text: `${note}\n\n${numbered}\n\n${links.map((link, at) => `[${at + 1}]: ${link}`).join('\n')}`, links };
  }
}
