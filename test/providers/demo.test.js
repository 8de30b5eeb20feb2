import { expect, test } from 'vitest';
import { asHistory, ask, providersFor, result, start, tool, user } from '../helpers/provider-calls.js';

const tools = [tool('calculator'), tool('current_time'), tool('orders__get')];
const QUESTION = 'What is 17 * 23, and what time is it?';
const demo = () => providersFor({})[0];

test('it calls both tools at once, then reports their results', async () => {
  const first = await ask(demo(), { tools, messages: [user(QUESTION)] });
  expect(first.thinking).not.toBe('');
  expect(first.calls).toMatchObject([
    { name: 'calculator', arguments: '{"expression":"17 * 23"}' },
    { name: 'current_time', arguments: '{}' },
  ]);
  const [message] = asHistory(first);
  const results = [result(first.calls[0].id, '391'), result(first.calls[1].id, 'noon')];
  const second = await ask(demo(), { tools, messages: [user(QUESTION), message, ...results] });
  expect(second).toMatchObject({ calls: [], text: expect.stringMatching(/391.*noon.*not a language model/s) });
});

test.each([
  ['Work out (2 + 3) * 4.', {}, ['calculator{"expression":"(2 + 3) * 4"}']],
  ['The time in Asia/Tokyo?', {}, ['current_time{"timezone":"Asia/Tokyo"}']],
  ['Please call orders.get {"id": "1 + 1"}', {}, ['orders__get{"id": "1 + 1"}']],
  ['Hello', { toolChoice: { name: 'current_time' } }, ['current_time{}']],
  [QUESTION, { tools: [tool('current_time')] }, ['current_time{}']],
  [QUESTION, { toolChoice: 'none' }, []],
  ['call unknown {}', {}, []],
])('asked %j with %j, it calls %j', async (question, request, expected) => {
  const { calls } = await ask(demo(), { tools, messages: [user(question)], ...request });
  expect(calls.map((call) => call.name + call.arguments)).toEqual(expected);
});

test('an abort stops it', async () => {
  const controller = new AbortController();
  const { heard, outcome } = start(demo(), {}, controller.signal);
  controller.abort();
  await expect(outcome).rejects.toThrow();
  expect(heard).toMatchObject({ thinking: '', text: '' });
});
