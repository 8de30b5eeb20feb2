import type { Span } from '../../client/index.ts';

/** No stretch of waiting is drawn longer than this share of the time in which the run was at work. */
const LONGEST_WAIT = 0.2;

export interface TimeScale {
  start: number;
  end: number;
  /** Where a time is drawn, from 0 to 1. */
  placeOf(time: number): number;
  timeAt(place: number): number;
  isShortened: boolean;
}

export const timesOf = ({ started_at, ended_at }: Span, now: number): [number, number] => [
  Date.parse(started_at),
  ended_at ? Date.parse(ended_at) : now,
];

/** An hour's wait for an approval would leave no room to see the seconds of work around it, so it is drawn shorter. */
export function timeScaleOf(spans: Span[], start: number, end: number): TimeScale {
  const during = (type: Span['type']) => {
    const periods = spans.filter((span) => span.type === type).map((span) => timesOf(span, end));
    return (time: number) => periods.some(([from, to]) => from <= time && time < to);
  };
  const [isWaiting, isAsking] = [during('wait'), during('model_call')];
  const times = [...new Set([start, end, ...spans.flatMap((span) => timesOf(span, end))])].sort((a, b) => a - b);
  const stretches = times.map((time, at) => ({
    ms: (times[at + 1] ?? time) - time,
    isIdle: isWaiting(time) && !isAsking(time),
  }));

  const workMs = stretches.reduce((sum, { ms, isIdle }) => sum + (isIdle ? 0 : ms), 0);
  const longestMs = Math.max(1, workMs * LONGEST_WAIT);
  let drawn = 0;
  const offsets = stretches.map(({ ms, isIdle }) => {
    const offset = drawn;
    drawn += isIdle ? Math.min(ms, longestMs) : ms;
    return offset;
  });
  const places = offsets.map((offset) => offset / (drawn || 1));

  return {
    start,
    end,
    placeOf: (time) => interpolate(time, times, places),
    timeAt: (place) => interpolate(place, places, times),
    isShortened: stretches.some(({ ms, isIdle }) => isIdle && ms > longestMs),
  };
}

/** What is to `to` as `value` is to `from`. Both lists rise. */
function interpolate(value: number, from: number[], to: number[]): number {
  const at = from.findLastIndex((each) => each <= value);
  const [a, b, c = to[0] ?? 0, d = c] = [from[at], from[at + 1], to[at], to[at + 1]];
  return a === undefined || b === undefined ? c : c + ((value - a) / (b - a)) * (d - c);
}
