import { expect, test } from 'vitest';
import { pointerPath } from '../../../src/support/json.ts';
import { Semaphore } from '../../../src/support/semaphore.ts';
import { suggestion } from '../../../src/support/text.ts';
import { backoff } from '../../../src/support/timers.ts';

test('a semaphore grants in order, and one who gives up waiting frees no place', async () => {
  const semaphore = new Semaphore(2);
  const granted = [];
  const [a, b, c] = [...'abcde'].map((name) => {
    const permit = semaphore.acquire();
    permit.granted.then(() => granted.push(name));
    return permit;
  });
  const after = async (permit) => {
    permit.release();
    await Promise.resolve();
    return granted.join('');
  };
  expect([await after(c), await after(b), await after(a)]).toEqual(['ab', 'abd', 'abde']);
});

test('a backoff doubles up to its limit', () => {
  expect([0, 1, 2, 3, 5000].map((retry) => backoff(retry, 100, 500))).toEqual([100, 200, 400, 500, 500]);
});

test.each([
  ['', []],
  ['/', ['']],
  ['/a/0', ['a', '0']],
  ['/a~1b/~0/~01', ['a/b', '~', '~1']],
])('the JSON Pointer %o', (pointer, path) => {
  expect(pointerPath(pointer)).toEqual(path);
});

test.each([
  ['modle', 'model'],
  ['maxTokens', 'max_tokens'],
  ['system_prompt', 'system'],
  ['refund', 'orders.refund'],
  ['order.*', 'orders.refund'],
  ['*.refnud', 'orders.refund'],
  ['seed', undefined],
  ['n', undefined],
  ['weather.*', undefined],
  ['', undefined],
])('the name nearest to %o is %s', (typed, nearest) => {
  const known = ['id', 'model', 'system', 'max_tokens', 'orders.refund'];
  expect(suggestion(typed, known)).toBe(nearest ? ` The nearest is "${nearest}".` : '');
});
