import { inspect } from 'node:util';
import { levels } from 'pino';
import { isObject, tryParseJson } from '../../src/support/json.ts';

type Colour = 'gray' | 'green' | 'yellow' | 'red';
export type Paint = (colour: Colour, text: string) => string;

/** A line of the server's log, for a person. Any other line, such as a tool's `console.log`, stays as it is. */
export function readable(line: string, paint: Paint): string {
  const parsed = line.startsWith('{"level":') ? tryParseJson(line) : undefined;
  if (!isObject(parsed) || typeof parsed.level !== 'number' || typeof parsed.time !== 'number') return line;
  const { level, time, msg = '', pid, hostname, err, ...fields } = parsed;
  const colour = level >= 50 ? 'red' : level >= 40 ? 'yellow' : 'green';
  const head = [
    paint('gray', new Date(time).toTimeString().slice(0, 8)),
    paint(colour, (levels.labels[level] ?? '').padEnd(5)),
    printable(String(msg)),
    ...pairsOf(fields).map((pair) => paint('gray', printable(pair))),
  ].join(' ');
  const stack = isObject(err) && typeof err.stack === 'string' ? err.stack : err && inspect(err);
  return stack ? `${head}\n${String(stack).replace(/^.*/gm, (text) => `    ${printable(text)}`)}` : head;
}

function pairsOf(fields: object, prefix = ''): string[] {
  return Object.entries(fields).flatMap(([name, value]) => {
    if (isObject(value)) return pairsOf(value, `${prefix}${name}.`);
    return `${prefix}${name}=${typeof value === 'string' && /^[^\s"]+$/.test(value) ? value : JSON.stringify(value)}`;
  });
}

/** Callers' and tools' text must not drive the terminal. */
const printable = (text: string) => text.replace(/\p{Cc}/gu, ' ');
