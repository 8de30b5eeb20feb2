/**
 * Runs inside the sandbox before the script. Given the host's `write`, it sets up `console` and returns the function
 * that shows a value. Values become text in there, so that their getters and cycles run under the sandbox's limits.
 */
export const PRELUDE = `(write, maxChars) => {
  const { stringify } = JSON;

  const plain = (_, value) => {
    if (value instanceof Map || value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value);
    const lostInJson = typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
    return lostInJson || value instanceof Error || value instanceof RegExp ? String(value) : value;
  };

  const spell = (value) => {
    if (value instanceof Error) return [value, ...String(value.stack ?? '').split('\\n', 5)].join('\\n').trim();
    if (typeof value !== 'object' || value instanceof RegExp) return String(value);
    try {
      return stringify(value, plain) ?? 'undefined';
    } catch (error) {
      return '[A value that cannot be shown: ' + error + ']';
    }
  };

  const show = (...values) => values.map(spell).join(' ').slice(0, maxChars);
  const log = (...values) => void write(show(...values));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };
  return show;
}`;
