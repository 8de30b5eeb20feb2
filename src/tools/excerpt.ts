/** Says where a result lies in a longer text, of which its tool gives the rest when it is called with `start`. */
export interface Excerpt {
  /** What to add to a position in the result, to get the position in the text. */
  offset: number;
  total: number;
}

const MAX_LINE_CHARS = 5000;
const MAX_WORD_CHARS = 200;

/** The last place up to `limit` where a line starts, within `reach`, or else a word or number, or else a character. */
export function breakBefore(text: string, limit: number, reach = Math.min(MAX_LINE_CHARS, limit / 2)): number {
  const line = text.lastIndexOf('\n', limit - 1) + 1;
  if (limit - line <= reach) return line;
  const from = Math.max(0, limit - MAX_WORD_CHARS);
  const around = text.slice(from, limit + MAX_WORD_CHARS);
  const startOf = (granularity: 'word' | 'grapheme') =>
    new Intl.Segmenter('en', { granularity }).segment(around).containing(limit - from)?.index;
  const found = around.lastIndexOf(' ', limit - from - 1) + 1 || startOf('word') || startOf('grapheme');
  return found ? from + found : limit;
}

/** Cuts at a break, and says how to get the rest. */
export function cutExcerpt(text: string, limit: number, { offset, total }: Excerpt): string {
  if (text.length <= limit) return text;
  const end = breakBefore(text, limit);
  const start = end + offset;
  return `${text.slice(0, end).trimEnd()}\n\n[Cut at character ${start} of ${total}. To read on, call again with "start": ${start}.]`;
}

export const EXCERPT_NOTE = /To read on, call again with "start": \d+\.\]$/;
