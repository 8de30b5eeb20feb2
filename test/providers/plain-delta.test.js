import fc from 'fast-check';
import { expect, test } from 'vitest';
import { plainDeltaOf } from '../../providers/chat/plain-delta.ts';

const sometimes = (fields) => fc.record(fields, { requiredKeys: [] });
const rarely = (...values) =>
  fc.oneof({ weight: 6, arbitrary: fc.constant(undefined) }, fc.constantFrom(null, ...values));
const text = fc.oneof(fc.constantFrom('Hi', ' ь🌍', '', '"},"x":{"', '\n'), fc.string());

const fragment = fc.record({
  index: fc.nat(12),
  id: rarely('call_1'),
  function: fc.record({ name: rarely('work'), arguments: text }),
});
const delta = fc.record({
  role: rarely('assistant'),
  content: fc.option(text, { freq: 2 }),
  reasoning: rarely('Hm'),
  refusal: rarely('No'),
  tool_calls: fc.option(fc.array(fragment, { minLength: 1, maxLength: 2 }), { freq: 2, nil: undefined }),
});
const choice = fc.record({ index: fc.constant(0), delta, finish_reason: rarely('stop'), error: rarely('Oops') });
const chunk = fc
  .tuple(
    sometimes({ id: text, object: rarely('error', 'chat.completion.chunk') }),
    choice,
    fc.record({ usage: rarely({}), error: rarely('Oops'), obfuscation: text }),
  )
  .map(([before, only, after]) => ({ ...before, choices: [only], ...after }));

test('a chunk is taken for a plain delta only where parsing it would find nothing else', () => {
  const skimmed = fc
    .sample(chunk, { seed: 1, numRuns: 5000 })
    .map((each) => [each, plainDeltaOf(JSON.stringify(each))])
    .filter(([, plain]) => plain);
  expect(skimmed.filter(([, { call }]) => call === undefined).length).toBeGreaterThan(100);
  expect(skimmed.filter(([, { call }]) => call !== undefined).length).toBeGreaterThan(50);
  for (const [each, { text, call }] of skimmed) {
    const [{ delta: said, finish_reason, error }] = each.choices;
    const others = [
      each.usage,
      each.error,
      each.object === 'error',
      finish_reason,
      error,
      said.reasoning,
      said.refusal,
    ];
    expect(others.filter(Boolean)).toEqual([]);
    expect([said.content, said.tool_calls]).toEqual(
      call === undefined ? [text, undefined] : [null, [{ index: call, function: { arguments: text } }]],
    );
  }
});

test('a broken escape is left to the parser', () => {
  const chunkWith = (text) => `{"choices":[{"delta":{"content":"${text}"}}]}`;
  expect([plainDeltaOf(chunkWith('\\u00e9')), plainDeltaOf(chunkWith('\\u00'))]).toEqual([{ text: 'é' }, undefined]);
});
