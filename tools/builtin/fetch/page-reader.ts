import type { Dispatcher } from 'undici';
import { requestFault } from '../../../src/support/connection-faults.ts';
import { abortAfter } from '../../../src/support/timers.ts';
import { Workers } from '../../../src/support/workers.ts';
import { type Body, readBody, textOf } from '../../http/read-body.ts';
import { openPage } from './download.ts';
import type { PageText } from './html/markdown.ts';
import type { HtmlPage } from './worker.ts';

export interface Page extends PageText {
  /** Where the redirects ended. */
  url: string;
  /** What the model should know before it reads the text. */
  note?: string;
  /** Its first line names its columns. */
  hasHeadingLine?: boolean;
  failed?: true;
}

export interface PageLimits {
  maxBytes: number;
  timeoutMs: number;
}

const HTML_TYPES = ['text/html', 'application/xhtml+xml'];
const HTML_START = /^\s*<(!doctype html|html|head|body)\b/i;
const SNIFFED_BYTES = 4096;
const CONVERSIONS_AT_ONCE = 2;
const CONVERSION_TIMEOUT_MS = 10_000;
const CONVERSION_MEMORY_MB = 256;

/** Turns addresses into text that a model can read. */
export class PageReader {
  readonly #dispatcher: Dispatcher;
  readonly #limits: PageLimits;
  readonly #converters = new Workers<HtmlPage, PageText>(new URL('./worker.js', import.meta.url), CONVERSIONS_AT_ONCE, {
    maxOldGenerationSizeMb: CONVERSION_MEMORY_MB,
  });

  constructor(dispatcher: Dispatcher, limits: PageLimits) {
    this.#dispatcher = dispatcher;
    this.#limits = limits;
  }

  /** Never rejects: a page that fails says why. */
  async read(url: string, cancel: AbortSignal): Promise<Page> {
    const { timeoutMs } = this.#limits;
    const timeout = abortAfter(timeoutMs);
    try {
      return await this.#load(url, AbortSignal.any([cancel, timeout]));
    } catch (error) {
      const reason = timeout.aborted ? `The page took more than ${timeoutMs} ms.` : requestFault(error);
      return { url, text: `Failed: ${reason}`, links: [], failed: true };
    }
  }

  async #load(address: string, signal: AbortSignal): Promise<Page> {
    const { maxBytes } = this.#limits;
    const { url, response } = await openPage(address, this.#dispatcher, signal);
    const body = await readBody(response, maxBytes);
    const isHtml = holdsHtml(body);
    const source = await textOf(isHtml ? { ...body, mediaType: 'text/html' } : body);
    if (source === undefined) return { url, text: describeBinary(body), links: [] };
    const { text, links } = isHtml ? await this.#convert({ html: source, url }, signal) : { text: source, links: [] };
    const note = body.truncated ? `[Only the first ${maxBytes} bytes were read.]\n` : undefined;
    const hasHeadingLine =
      /^text\/(csv|tab-separated-values)$/.test(body.mediaType) || /\.[ct]sv$/.test(new URL(url).pathname);
    return { url, text: text || '[The page has no text. It may need JavaScript.]', links, note, hasHeadingLine };
  }

  #convert(page: HtmlPage, signal: AbortSignal): Promise<PageText> {
    return this.#converters.run(page, CONVERSION_TIMEOUT_MS, signal).catch((cause: unknown) => {
      throw new Error('The page is too large or too deeply nested to convert.', { cause });
    });
  }
}

function holdsHtml({ mediaType, bytes }: Body): boolean {
  if (mediaType) return HTML_TYPES.includes(mediaType);
  return HTML_START.test(bytes.toString('latin1', 0, SNIFFED_BYTES).replace(/<!--.*?-->/gs, ''));
}

function describeBinary({ mediaType, bytes, truncated }: Body): string {
  const size = `${truncated ? 'over ' : ''}${bytes.length} bytes`;
  return `[A binary file (${mediaType || 'of unknown type'}, ${size}). It cannot be read as text.]`;
}
