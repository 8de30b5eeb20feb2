import { expect, test } from 'vitest';
import { billOf, costOf } from '../../../bench/cache/bill.js';
import { block, marksIn, prefixesOf } from '../../../bench/cache/blocks.js';
import { anthropic } from '../../../bench/cache/dialects/anthropic.js';
import { responses } from '../../../bench/cache/dialects/responses.js';
import { markBest, markNothing } from '../../../bench/cache/marking.js';
import { PromptCache } from '../../../bench/cache/prompt-cache.js';
import { claudeRules, openAiRules } from '../../../bench/cache/rules.js';
import { changingUpstreams } from '../../../bench/cache/upstreams.js';

const words = (tokens, word = 'word') => word.repeat(tokens);
const sized = (kind, tokens, mark) => ({ ...block(kind, words(tokens)), mark });
const system = (mark) => sized('system', 2000, mark);
const user = (mark) => sized('user', 100, mark);

function vendor(rules) {
  const cache = new PromptCache(rules);
  return (now, blocks) => cache.serve(prefixesOf(blocks), marksIn(blocks), now);
}

test('each kind of token has its price', () => {
  const usage = { plain: 1000, read: 10_000, written: { '5m': 2000, '1h': 3000 }, output: 100 };
  expect(costOf(claudeRules, usage)).toBeCloseTo(0.002 + 0.001 + 0.005 + 0.012 + 0.001, 10);
});

test('Claude caches nothing that is unmarked or too short', () => {
  const send = vendor(claudeRules);
  expect(send(0, [user('5m')])).toEqual({ read: 0, written: {}, plain: 100 });
  expect(send(1, [system('5m'), user()])).toEqual({ read: 0, written: { '5m': 2000 }, plain: 100 });
  expect(send(2, [system(), user()])).toEqual({ read: 0, written: {}, plain: 2100 });
});

test('a read renews an entry for its own lifetime, whatever the mark says', () => {
  const send = vendor(claudeRules);
  send(0, [system('5m')]);
  expect(send(299, [system('5m')]).read).toBe(2000);
  expect(send(598, [system('1h')]).read).toBe(2000);
  expect(send(898, [system('5m')]).read).toBe(0);
});

test('mixed lifetimes are billed from the longest hit on', () => {
  const send = vendor(claudeRules);
  send(0, [system('5m')]);
  expect(send(1, [system(), user('1h'), user('5m'), user()])).toEqual({
    read: 2000,
    written: { '1h': 100, '5m': 100 },
    plain: 100,
  });
  expect(send(1000, [system(), user(), user('5m')]).read).toBe(2100);
});

test('a change loses all that follows it', () => {
  const send = vendor(claudeRules);
  send(0, [system('5m'), user(), user('5m')]);
  expect(send(1, [system('5m'), sized('user', 99), user('5m')]).written).toEqual({ '5m': 199 });
});

test.each([
  [19, 'user', 2000],
  [20, 'user', 0],
  [50, 'result', 2000],
])('after %i blocks of kind %s, a mark finds %i tokens', (count, kind, read) => {
  const send = vendor(claudeRules);
  send(0, [system('5m')]);
  expect(send(1, [system(), ...Array(count - 1).fill(sized(kind, 1)), sized(kind, 1, '5m')]).read).toBe(read);
});

test('Claude refuses a fifth mark, an hour after minutes, and thinking with a wrong signature', () => {
  const send = vendor(claudeRules);
  expect(() => send(0, Array(5).fill(user('5m')))).toThrow('4 marks');
  expect(() => send(0, [system('5m'), user('1h')])).toThrow('first');
  const content = [{ type: 'thinking', thinking: 'Hm.', signature: 'other' }];
  expect(() => anthropic.read({ messages: [{ role: 'assistant', content }] })).toThrow('signature');
});

const developer = (fields) => ({ role: 'developer', content: [{ type: 'input_text', text: words(2000), ...fields }] });
const asking = (word, ...before) => ({ input: [...before, { role: 'user', content: words(1100, word) }] });

test.each([
  ['only with a breakpoint', { prompt_cache_breakpoint: { mode: 'explicit' } }, 2000],
  ['not without one', {}, 0],
])('OpenAI shares a system prompt %s', (_, fields, read) => {
  const send = vendor(openAiRules);
  send(0, responses.read(asking('this', developer(fields))).blocks);
  expect(send(1, responses.read(asking('that', developer(fields))).blocks).read).toBe(read);
});

test('OpenAI marks by itself for 30 minutes, but never caches instructions', () => {
  const send = vendor(openAiRules);
  const { blocks } = responses.read({ ...asking('this'), instructions: words(500) });
  expect(send(0, blocks)).toEqual({ read: 0, written: { '30m': 1100 }, plain: 500 });
  expect(send(1799, blocks)).toEqual({ read: 1100, written: {}, plain: 500 });
  expect(send(3599, blocks).read).toBe(0);
});

test('OpenRouter keeps a session on its upstream until ten idle minutes pass', () => {
  const route = changingUpstreams();
  const [first, second, third] = [0, 599, 1199].map((now) => route({ session_id: 'a' }, now));
  expect([first === second, second === third]).toEqual([true, false]);
});

// The prompts have 2,100, 2,200 and 2,300 tokens. The costs are in millionths of a dollar.
test.each([
  ['minutes where they do', [0, 10, 20], 2100 * 2.5 + (210 + 100 * 2.5) + (220 + 100 * 2)],
  ['an hour just before a wait', [0, 10, 1000], 2100 * 2.5 + (210 + 100 * 4) + (220 + 100 * 2)],
  ['no mark where nothing would last', [0, 4000, 8000], 6600 * 2],
])('the best client chooses %s', (_, times, cost) => {
  const prompts = times.map((time, index) => ({
    time,
    prefixes: prefixesOf([system(), ...Array(index + 1).fill(user())]),
  }));
  expect(billOf(claudeRules, markBest(claudeRules, prompts)).total * 1e6).toBeCloseTo(cost);
  expect(billOf(claudeRules, markNothing(claudeRules, prompts)).total * 1e6).toBeCloseTo(6600 * 2);
});
