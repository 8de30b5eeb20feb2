import type { Source } from '../../protocol/events.ts';

/**
 * Deals an answer's citations out to its text steps, by their index, and counts each span from the start of its step.
 * One without a span goes to the last.
 */
export function placeCitations(
  citations: Source[],
  texts: { index: number; content: string }[],
): Map<number, Source[]> {
  let length = 0;
  const spans = texts.map(({ index, content }) => {
    length += content.length;
    return { index, from: length - content.length, to: length };
  });
  const placed = new Map<number, Source[]>();
  for (const { start, end = start, ...source } of citations) {
    const span = spans.find(({ to }) => start !== undefined && start < to) ?? spans.at(-1);
    if (!span) break;
    const within = (offset: number) => Math.min(Math.max(offset, span.from), span.to) - span.from;
    const place = start !== undefined && { start: within(start), end: within(end ?? start) };
    const sources = placed.get(span.index) ?? [];
    sources.push({ ...source, ...place });
    placed.set(span.index, sources);
  }
  return placed;
}
