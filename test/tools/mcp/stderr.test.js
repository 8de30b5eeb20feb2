import { expect, test } from 'vitest';
import { StderrLog } from '../../../tools/mcp/stderr.ts';

function logOf(...chunks) {
  const lines = [];
  const log = new StderrLog({ info: ({ stderr }) => lines.push(stderr) });
  for (const chunk of chunks) log.write(chunk);
  log.end();
  return { lines, lastWords: log.lastWords };
}

test('a word that comes in two pieces is logged whole', () => {
  expect(logOf('Bad token: sk-01', '234\nBye').lines).toEqual(['Bad token:', 'sk-01234', 'Bye']);
});

test('neither limit leaves half a word', () => {
  const { lines, lastWords } = logOf('secret '.repeat(5000));
  expect(lines).toEqual(['secret '.repeat(2857).trim()]);
  expect(lastWords).toBe('secret '.repeat(71).trim());
});
