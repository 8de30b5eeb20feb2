import fc from 'fast-check';
import { expect, test } from 'vitest';
import { spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const text = fc.constantFrom('', ' \n', 'Hello', 'half \ud83c', '\u0000', '<think>');
const id = fc.constantFrom('a', 'b', '', 'call_0', 'call_1', 'fn.lookup:0', 'x'.repeat(70));
const textParts = fc.array(
  text.map((value) => ({ type: 'text', text: value })),
  { maxLength: 2 },
);
const media = fc.constantFrom(
  [{ type: 'image_url', image_url: { url: 'data:image/png;base64,iVBORw0KGgo=' } }],
  [{ type: 'file', file: { filename: 'a\ud83c.pdf', file_data: 'data:application/pdf;base64,JVBERi0=' } }],
);
const toolCall = fc.record({
  id,
  function: fc.record({
    name: fc.constantFrom('pay', 'shop.pay', '', 'my tool ✓', '9'.repeat(200)),
    arguments: fc.constantFrom(
      '{}',
      '',
      'null',
      '[1]',
      '{"q":"ab',
      '{"q":"\\ud83c"}',
      '{"q":"\\\\ud83c \\ud83c\\udf0d"}',
    ),
  }),
});
const state = fc.record({
  provider: fc.constantFrom('chat', 'responses', 'anthropic'),
  data: fc.jsonValue({ maxDepth: 2 }),
});
const message = fc.oneof(
  fc.record({ role: fc.constantFrom('system', 'developer'), content: fc.oneof(text, textParts) }),
  fc.record({ role: fc.constant('user'), content: fc.oneof(text, textParts, media) }),
  fc.record({
    role: fc.constant('assistant'),
    content: fc.option(text),
    tool_calls: fc.option(fc.array(toolCall, { maxLength: 3 })),
    provider_state: fc.option(state),
  }),
  fc.record({ role: fc.constant('tool'), tool_call_id: id, content: fc.oneof(text, textParts, media) }),
);

test.each(MODELS)('any history is valid for %s, and none of its calls runs', async (name) => {
  const pay = spyTool('pay');
  const { api, model } = await world([{ text: 'ok' }], { tools: [pay.tool] });
  await fc.assert(
    fc.asyncProperty(
      fc.array(message, { minLength: 1, maxLength: 10 }),
      fc.constantFrom([], ['pay']),
      async (messages, tools) => {
        const { body } = await api.post('/chat', { model: name, messages, tools, stream: false });
        expect(body.error).toBeUndefined();
      },
    ),
    { seed: 20261225, numRuns: 200 },
  );
  expect([model.requests.length, pay.calls]).toEqual([200, []]);
});

test('mending a history loses none of what was said', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  const calls = ['a', 'b'].map((callId) => ({ id: callId, function: { name: 'pay', arguments: '{}' } }));
  await api.chat({
    messages: [
      { role: 'tool', tool_call_id: 'lost', content: 'an orphan' },
      { role: 'assistant', tool_calls: calls },
      { role: 'user', content: 'an interruption' },
      { role: 'tool', tool_call_id: 'b', content: 'a late result' },
      { role: 'developer', content: 'an instruction' },
    ],
  });
  expect(model.sent(0)).toMatch(/an orphan.*No result was recorded.*a late result.*an interruption.*an instruction/);
});
