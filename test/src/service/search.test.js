import { expect, test } from 'vitest';
import { search } from '../../../src/service/search.ts';
import { as, KEYS } from '../../helpers/credentials.js';
import { storeOfAnotherNode } from '../../helpers/other-node.js';
import { call, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const find = (api, q, more) => api.get(`/conversations?${new URLSearchParams({ q, ...more })}`);
const idsFor = async (api, q) => (await find(api, q)).data.map(({ id }) => id).sort();
const sayAll = (api, texts) =>
  Promise.all(Object.entries(texts).map(([conversation_id, message]) => api.chat({ conversation_id, message })));

test('a search takes words as people type them, and nothing in it is an operator', async () => {
  const { api } = await world(() => ({ text: 'ok' }));
  const intro = `${'.'.repeat(70)} `;
  const texts = {
    latin: 'Ein Café in der Hauptstraße',
    decomposed: 'Zürich'.normalize('NFD'),
    chinese: '我想预订北京的酒店',
    arabic: 'مَرْحَبًا بالعالم',
    signs: '50% of a_b is "half" in C:\\new OR x*',
    nul: 'a\0b\nc',
  };
  await sayAll(api, Object.fromEntries(Object.entries(texts).map(([id, text]) => [id, intro + text])));
  const expected = {
    latin: ['CAFE', 'café'.normalize('NFD'), 'strasse', '  hauptstr\u3000ein '],
    decomposed: ['zürich', 'zurich'],
    chinese: ['北京', '店'],
    arabic: ['مرحبا', 'عالم'],
    signs: ['%', '_', '"', '“half”', '\\', '\\n', 'OR', '*'],
    nul: ['\0', 'a\0b'],
  };
  for (const [id, queries] of Object.entries(expected))
    for (const q of queries) expect(await idsFor(api, q), q).toEqual([id]);
  for (const q of ['cafe zurich', 'cafe OR zurich', 'caf_', 'c%e', '-cafe', "' OR 1=1 --", 'role', 'u0000', '{'])
    expect(await idsFor(api, q), q).toEqual([]);
  expect(await idsFor(api, ' ')).toHaveLength(6);
  expect((await find(api, 'x'.repeat(501))).error).toMatchObject({ message: expect.stringMatching(/^q: .*500/) });
});

test('the words may be spread over the title and every branch, and the excerpt is of the best message', async () => {
  const answers = ['Lisbon is warm.', 'Porto has port, and is north of Lisbon.'];
  const { api } = await world(answers.map((text) => ({ text })));
  const first = await api.chat({ conversation_id: 'c', message: 'Where to?' });
  const other = await api.chat({ conversation_id: 'c', message: 'And now?', parent_message_id: 'root' });
  await api.request('PATCH', '/conversations/c', { title: 'Holiday' });
  const matches = async (q) => (await find(api, q)).data.map(({ match }) => match);
  expect(await matches('holiday warm')).toEqual([{ message_id: first.message_id, excerpt: answers[0] }]);
  expect(await matches('lisbon porto')).toEqual([{ message_id: other.message_id, excerpt: answers[1] }]);
  expect(await matches('holiday')).toEqual([undefined]);

  await api.request('DELETE', `/runs/${first.run_id}`);
  expect(await matches('warm')).toEqual([]);
});

test("it finds nothing of another owner's, of tools, of thinking, or of what a hook has denied", async () => {
  const { api } = await world([{ thinking: 'pondered', calls: [call('look', { q: 'argued' })] }, { text: 'leaked' }], {
    env: KEYS,
    tools: [spyTool('look', { behave: () => 'resulted' }).tool],
    toolPolicy: { look: { visibility: 'name' } },
    hooks: { afterModelCall: ({ text }) => (text === 'leaked' ? { deny: 'Withheld.' } : undefined) },
  });
  const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
  await ann.chat({ conversation_id: 'c', message: 'asked', system: 'instructed' });
  expect(await idsFor(ann, 'asked withheld')).toEqual(['c']);
  expect(await idsFor(bob, 'asked')).toEqual([]);
  for (const q of ['pondered', 'argued', 'resulted', 'leaked', 'instructed', 'look'])
    expect(await idsFor(ann, q), q).toEqual([]);
});

test('it pages through many conversations, and reads long ones and long messages to their end', async () => {
  const { api } = await world(() => ({ text: 'ok' }));
  const many = Array.from({ length: 40 }, (_, n) => [`c${n}`, n % 4 ? 'plain' : 'marked']);
  await sayAll(api, { ...Object.fromEntries(many), large: `${'é'.repeat(31_997)}marked${' and on'.repeat(3000)}` });
  const messages = Array.from({ length: 301 }, (_, n) => ({ role: n % 2 ? 'assistant' : 'user', content: `m${n}.` }));
  await api.chat({ conversation_id: 'long', messages });
  await api.chat({ conversation_id: 'long', message: 'marked' });
  expect(await idsFor(api, 'm0. m99. m128. m300. marked')).toEqual(['long']);

  const found = [];
  for (let cursor; cursor !== null; ) {
    const page = await find(api, 'marked', { limit: 4, ...(cursor && { cursor }) });
    expect(page.data).toHaveLength(4);
    found.push(...page.data);
    cursor = page.next_cursor;
  }
  const listed = (await api.get('/conversations')).data.filter(({ title }) => title !== 'plain');
  expect(found.map(({ id }) => id)).toEqual(listed.map(({ id }) => id));
  expect(found.find(({ id }) => id === 'large').match.excerpt).toMatch(/^…é{30}marked and on .{100,130}…$/);
});

test('a search that has read its fill says where to go on', async () => {
  const { url, store } = await storeOfAnotherNode();
  const { api } = await world(() => ({ text: 'ok' }), { env: { DATABASE_URL: url } });
  await sayAll(api, { oldest: 'marked' });
  await sayAll(api, Object.fromEntries(Array.from({ length: 32 }, (_, n) => [`c${n}`, 'plain'])));
  const after = (before) => search(store.conversations, 'local', ['MARKED'], { limit: 5, before, maxChars: 1 });
  const first = await after();
  expect(first).toEqual({ hits: [], next: expect.anything() });
  expect(await after(first.next)).toEqual({
    hits: [expect.objectContaining({ conversation: expect.objectContaining({ id: 'oldest' }) })],
  });
});
