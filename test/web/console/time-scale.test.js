import { expect, test } from 'vitest';
import { timeScaleOf } from '../../../web/console/time-scale.ts';

const HOUR = 3_600_000;
const span = (type, from, to) => ({ type, started_at: new Date(from).toJSON(), ended_at: to && new Date(to).toJSON() });

test('work, and a short wait, are drawn to scale', () => {
  const scale = timeScaleOf([span('model_call', 0, 900), span('wait', 900, 1000)], 0, 1000);
  expect([0, 450, 900, 1000].map(scale.placeOf)).toEqual([0, 0.45, 0.9, 1]);
  expect(scale.isShortened).toBe(false);
});

test("an hour's wait leaves room for the seconds around it, and the axis still tells the true time", () => {
  const spans = [span('model_call', 0, 500), span('wait', 500, HOUR), span('tool_call', HOUR, HOUR + 500)];
  const scale = timeScaleOf(spans, 0, HOUR + 500);
  expect([500, HOUR].map(scale.placeOf)).toEqual([500 / 1200, 700 / 1200]);
  expect(scale.timeAt(0.5)).toBeCloseTo((500 + HOUR) / 2);
  expect(scale.isShortened).toBe(true);
});

test('a wait that still lasts reaches the end, and a run that took no time has a place', () => {
  expect(timeScaleOf([span('model_call', 0, 500), span('wait', 500)], 0, HOUR).placeOf(500)).toBe(500 / 600);
  expect(timeScaleOf([span('notice', 5, 5)], 5, 5).placeOf(5)).toBe(0);
});
