import { type Body, textOf } from '../../http/read-body.ts';

const SNIFFED_BYTES = 4096;
const HTML_TYPES = ['text/html', 'application/xhtml+xml'];
const HTML_START = /^\s*<(!doctype html|html|head|body)\b/i;
const META_CHARSET = /<meta\s[^<>]*?charset\s*=\s*["']?([\w:.-]+)/i;

/** `undefined` where the body is binary. */
export function contentOf(body: Body): { source: string; isHtml: boolean } | undefined {
  const start = body.bytes.toString('latin1', 0, SNIFFED_BYTES).replace(/<!--.*?-->/gs, '');
  const isHtml = body.mediaType ? HTML_TYPES.includes(body.mediaType) : HTML_START.test(start);
  const source = textOf(isHtml ? { ...body, mediaType: 'text/html', charset: body.charset ?? charsetIn(start) } : body);
  return source === undefined ? undefined : { source, isHtml };
}

/** A tag that could be read as ASCII is not in UTF-16, whatever it says. */
const charsetIn = (html: string) => META_CHARSET.exec(html)?.[1]?.replace(/^utf-16.*/i, 'utf-8');
