import fc from 'fast-check';
import { expect, test } from 'vitest';
import { plainTextOf } from '../../providers/chat/plain-text.ts';

const sometimes = (fields) => fc.record(fields, { requiredKeys: [] });
const rarely = (...values) =>
  fc.oneof({ weight: 6, arbitrary: fc.constant(undefined) }, fc.constantFrom(null, ...values));
const text = fc.oneof(fc.constantFrom('Hi', ' ь🌍', '', '"},"x":{"', '\n'), fc.string());

const delta = fc.record({
  role: rarely('assistant'),
  content: text,
  reasoning: rarely('Hm'),
  refusal: rarely('No'),
  tool_calls: rarely([{}]),
});
const choice = fc.record({ index: fc.constant(0), delta, finish_reason: rarely('stop'), error: rarely('Oops') });
const chunk = fc
  .tuple(
    sometimes({ id: text, object: rarely('error', 'chat.completion.chunk') }),
    choice,
    fc.record({ usage: rarely({}), error: rarely('Oops'), obfuscation: text }),
  )
  .map(([before, only, after]) => ({ ...before, choices: [only], ...after }));

test('a chunk is taken for plain text only where parsing it would find nothing else', () => {
  const skimmed = fc
    .sample(chunk, { seed: 1, numRuns: 3000 })
    .filter((each) => plainTextOf(JSON.stringify(each)) !== undefined);
  expect(skimmed.length).toBeGreaterThan(300);
  for (const each of skimmed) {
    const [{ delta: said, finish_reason, error }] = each.choices;
    const others = [
      each.usage,
      each.error,
      each.object === 'error',
      finish_reason,
      error,
      said.reasoning,
      said.refusal,
      said.tool_calls,
    ];
    expect([plainTextOf(JSON.stringify(each)), others.filter(Boolean)]).toEqual([said.content, []]);
  }
});
