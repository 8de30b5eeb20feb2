import { expect, test } from 'vitest';
import { parseOutput } from '../../../src/log/output.ts';

const N = { n: 3 };

test.each([
  ['{"n": 3}', N],
  ['```JSON\n{"n": 3}\n```', N],
  ['```json\n{"n": 3}', N],
  ['{"n": 3}\n```', N],
  ['`{"n": 3}`', N],
  ['~~~json\n{"n": 3}\n~~~', N],
  ['<answer>{"n": 3}</answer>', N],
  ['{"n": 3}<|im_end|>', N],
  ['Here it is:\n```json\n{"n": 3}\n```\nAnything else?', N],
  ['It is {"n": 3}, as [the source](https://a.example) says [1].', N],
  ['{"n": 3}\nOnce more: { "n":3 }', N],
  ['<think>Perhaps {"n": 1}</think>{"n": 3}', N],
  ['Sure: {"s": "a } and ``` and \\" too"}', { s: 'a } and ``` and " too' }],
  ['The list: [1]', [1]],
  ['They are [{"n": 3}].', [N]],
  ['```json\n42', 42],
  ['<answer>"a {"</answer>', 'a {'],
  ['It is:\n```json\nnull\n```', null],
])('%j is read', (text, value) => {
  expect(parseOutput(text)).toEqual(value);
});

test.each([
  'Either {"n": 3} or {"n": 4}',
  '```json\n{"n": 3}\n```\nor\n```json\n{"n": 4}\n```',
  '```json\n{"a": {"n": 3}, "b":',
  'Here: [{"n": 3}, {"n":',
  '{a: {"n": 3}}',
  '"a": {"n": 3}',
  '{"n": 3}, "b": 2}',
  '{"n": 3} Sorry, I mean {n: 4}',
  'I cannot tell. An answer would look like {"n": 3}',
  '<example>{"n": 3}</example>',
  '<think>Perhaps {"n": 3}',
  'Nobody knows [1].',
  'Either [1] or [2, 3]',
  'About 42',
  '',
])('%j is refused', (text) => {
  expect(() => parseOutput(text)).toThrow('not JSON alone');
});
