import { expect, test } from 'vitest';
import { estimateMessage, HistoryEstimate, sum } from '../../../src/model/tokens.ts';

const user = (content) => ({ role: 'user', content });

test('a message counts its text by bytes, with its calls and its attachments', () => {
  const call = { id: 'a', type: 'function', function: { name: 'find', arguments: '{"q":"1234"}' } };
  const image = { type: 'image_url', image_url: { url: 'https://example.com/a.png' } };
  expect(estimateMessage(user('日本語だ'))).toBe(4 + 3);
  expect(estimateMessage({ role: 'assistant', content: 'Wait', tool_calls: [call] })).toBe(4 + 1 + 3);
  expect(estimateMessage(user([{ type: 'text', text: 'This' }, image]))).toBe(4 + 1 + 1500);
});

test("a history's estimate is that of all its messages, whether it has grown, shrunk or been rewritten", () => {
  const [first, second, third] = [user('a'.repeat(40)), user('b'.repeat(400)), user('c'.repeat(4000))];
  const estimate = new HistoryEstimate();
  for (const history of [[first], [first, second], [first, second], [first], [third, second], [third, first, second]])
    expect(estimate.of(history)).toBe(sum(history, estimateMessage));
});
