/** Stands where there is no figure, which is not the same as 0. */
export const NONE = '–';

export const whole = (count: number): string => count.toLocaleString();

export const short = (count: number): string =>
  count.toLocaleString(undefined, { notation: 'compact', maximumSignificantDigits: 3 });

export const percent = (share: number): string =>
  share.toLocaleString(undefined, { style: 'percent', maximumFractionDigits: 1 });

/** Prices are in whatever currency the config gives them in, so there is no sign. */
export const money = (cost: number): string =>
  cost.toLocaleString(
    undefined,
    cost > 0 && cost < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 },
  );

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toLocaleString(undefined, { maximumFractionDigits: 1 })} s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours, days] = [Math.floor(seconds / 60), Math.floor(seconds / 3600), Math.floor(seconds / 86_400)];
  if (days > 0) return `${days} d ${hours % 24} h`;
  return hours > 0 ? `${hours} h ${minutes % 60} min` : `${minutes} min ${seconds % 60} s`;
}

/** In the reader's time zone. The year is left out if it is this one. */
export function moment(time: string): string {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  const parts = { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit' } as const;
  return date.toLocaleString(undefined, { year, ...parts, hourCycle: 'h23' });
}

/** A code such as `given_up`, as words. */
export const inWords = (code: string): string =>
  code.replaceAll('_', ' ').replace(/^./, (first) => first.toUpperCase());
