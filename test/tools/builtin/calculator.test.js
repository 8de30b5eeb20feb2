import { expect, test } from 'vitest';
import { evaluate } from '../../../tools/builtin/arithmetic.ts';

test.each([
  ['17 * 23', 391],
  ['2 + 3 * 4', 14],
  ['10 - 4 - 3', 3],
  ['2 ^ 3 ^ 2', 512],
  ['-2 ** 2', -4],
  ['2^-1', 0.5],
  ['0.1 + .2', 0.3],
  ['6 × 7 − 8 ÷ 4', 40],
  ['3x4', 12],
  ['1e3 % 7', 6],
  ['max(1, SQRT(16), 2)', 4],
  ['round(1.005, 2)', 1.01],
  ['log(8, 2) * cos(pi)', -3],
  ['9007199254740990 + 1', 9007199254740991],
])('%s is %d', (expression, value) => {
  expect(evaluate(expression)).toBe(value);
});

test.each([
  ['1 / 0', /Division by zero/],
  ['1,000 + 1', /thousands/],
  ['(1 + 2', /ends too early/],
  ['', /ends too early/],
  ['sqrt(-1)', /not a real/],
  ['9 ^ 999', /too large/],
  ['pow(2)', /1 arguments/],
  ['process.exit(1)', /Unexpected "process"/],
  ['constructor(1)', /Unexpected/],
])('%s is refused', (expression, message) => {
  expect(() => evaluate(expression)).toThrow(message);
});
