import type { Dispatcher } from 'undici';
import { type Body, readBody } from '../../http/read-body.ts';
import { reasonOf } from '../reason.ts';
import { Workers } from '../workers.ts';
import { contentOf } from './content.ts';
import { openPage } from './download.ts';
import type { HtmlPage } from './worker.ts';

export interface Page {
  /** Where the redirects ended. */
  url: string;
  text: string;
  failed?: true;
}

export interface PageLimits {
  maxBytes: number;
  timeoutMs: number;
}

const CONVERSIONS_AT_ONCE = 2;
const CONVERSION_TIMEOUT_MS = 10_000;
const CONVERSION_MEMORY_MB = 256;

/** Turns addresses into text that a model can read. */
export class PageReader {
  private readonly dispatcher: Dispatcher;
  private readonly limits: PageLimits;
  private readonly converters = new Workers<HtmlPage, string>(
    new URL('./worker.js', import.meta.url),
    CONVERSIONS_AT_ONCE,
    { maxOldGenerationSizeMb: CONVERSION_MEMORY_MB },
  );

  constructor(dispatcher: Dispatcher, limits: PageLimits) {
    this.dispatcher = dispatcher;
    this.limits = limits;
  }

  /** Never rejects: a page that fails says why. */
  async read(url: string, cancel: AbortSignal): Promise<Page> {
    const { timeoutMs } = this.limits;
    const timeout = AbortSignal.timeout(timeoutMs);
    try {
      return await this.load(url, AbortSignal.any([cancel, timeout]));
    } catch (error) {
      const reason = timeout.aborted ? `The page took more than ${timeoutMs} ms.` : reasonOf(error);
      return { url, text: `Failed: ${reason}`, failed: true };
    }
  }

  private async load(address: string, signal: AbortSignal): Promise<Page> {
    const { maxBytes } = this.limits;
    const { url, response } = await openPage(address, this.dispatcher, signal);
    const body = await readBody(response, maxBytes);
    const content = contentOf(body);
    if (!content) return { url, text: describeBinary(body) };
    const text = content.isHtml ? await this.convert({ html: content.source, url }, signal) : content.source;
    const note = body.truncated ? `[Only the first ${maxBytes} bytes were read.]\n\n` : '';
    return { url, text: note + (text || '[The page has no text. It may need JavaScript.]') };
  }

  private convert(page: HtmlPage, signal: AbortSignal): Promise<string> {
    return this.converters.run(page, CONVERSION_TIMEOUT_MS, signal).catch((cause: unknown) => {
      throw new Error('The page is too large or too deeply nested to convert.', { cause });
    });
  }
}

function describeBinary({ mediaType, bytes, truncated }: Body): string {
  const size = `${truncated ? 'over ' : ''}${bytes.length} bytes`;
  return `[A binary file (${mediaType || 'of unknown type'}, ${size}). It cannot be read as text.]`;
}
