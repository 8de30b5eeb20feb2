import { z } from 'zod';

// The two ends of a period, as a query gives them. Each becomes a time in milliseconds.

const FORMS = 'expected a month, a day or a time, such as 2026-03, 2026-03-31 or 2026-03-31T09:00:00Z';
const MAX_CHARS = 40;
const day = z.iso.date();
const time = z.iso.datetime({ offset: true });

/** When a month, a day or a moment begins, and when it is over. */
function spanOf(given: string): [number, number] | undefined {
  const text = given.trim().toUpperCase();
  if (text.length > MAX_CHARS) return undefined;
  const isMonth = day.safeParse(`${text}-01`).success;
  if (isMonth || day.safeParse(text).success) {
    const end = new Date(text);
    if (isMonth) end.setUTCMonth(end.getUTCMonth() + 1);
    else end.setUTCDate(end.getUTCDate() + 1);
    return [Date.parse(text), end.getTime()];
  }
  const moment = text
    .replace(/^(.{10}) /, '$1T')
    // A `+` that was not escaped arrives as a space.
    .replace(/ (?=\d\d:\d\d$)/, '+')
    .replace(/(?<=T[\d:.]+)$/, 'Z')
    .replace(/(?<=T\d\d:\d\d)(?=[Z+-])/, ':00');
  return time.safeParse(moment).success ? [Date.parse(moment), Date.parse(moment)] : undefined;
}

const edge = (side: 0 | 1) =>
  z.preprocess((given: string) => spanOf(String(given))?.[side] ?? null, z.number(FORMS)).meta({ type: 'string' });

export const startOfPeriod = edge(0).describe('A month, a day or a time, in UTC unless it has an offset. Included.');
export const endOfPeriod = edge(1).describe('A month or a day, which is included, or a time, which is not.');

export const inOrder = <Start extends string, End extends string>(start: Start, end: End) =>
  z.refine<Partial<Record<Start | End, number>>>((query) => !(Number(query[start]) >= Number(query[end])), {
    path: [end],
    message: `must be after ${start}`,
  });
