import { expect, test } from 'vitest';
import { endOfPeriod, startOfPeriod } from '../../../src/protocol/period.ts';

const edgesOf = (text) => [startOfPeriod, endOfPeriod].map((schema) => new Date(schema.parse(text)).toISOString());

test.each([
  ['2026-12', '2026-12-01', '2027-01-01'],
  [' 2028-02-29 ', '2028-02-29', '2028-03-01'],
])('%s stands for all of it', (text, ...days) => {
  expect(edgesOf(text)).toEqual(days.map((day) => `${day}T00:00:00.000Z`));
});

test.each([
  '2026-03-31T09:00:00.000Z',
  '2026-03-31t09:00:00z',
  '2026-03-31T09:00',
  '2026-03-31 09:00:00',
  '2026-03-31T14:30+05:30',
  '2026-03-31T14:30:00 05:30',
  '2026-03-31 04:00:00.000000-05:00',
])('%s is nine in UTC', (text) => {
  expect(edgesOf(text)).toEqual(Array(2).fill('2026-03-31T09:00:00.000Z'));
});

test.each(['2026', '2026-13', '2026-02-29', '03/04/2026', '2026-03-31T25:00', '1774947600000'])(
  '%s is refused',
  (text) => {
    expect(startOfPeriod.safeParse(text).success).toBe(false);
  },
);
