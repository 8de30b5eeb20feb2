import * as ai from 'ai';
import { expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { openStore } from '../../helpers/files.js';
import { BAD } from '../../helpers/guards.js';
import { until } from '../../helpers/stream.js';
import { uiChat } from '../../helpers/ui-chat.js';
import { world } from '../../helpers/world.js';

async function afterADenial() {
  const store = await openStore();
  const hooks = { beforeRun: ({ text }) => ({ deny: text.includes(BAD) && 'Not here.' }) };
  const { api, model } = await world([{ text: 'ok' }], { hooks, env: store.env });
  const chat = uiChat(ai, api);
  await chat.sendMessage({ text: BAD });
  expect([chat.error.message, await store.count('denials')]).toEqual(['Not here.', 1]);
  return { ...store, api, model, chat };
}

test("the AI SDK's chat keeps a denied message, and goes on all the same", async () => {
  const { chat, model } = await afterADenial();
  for (const text of ['Second', 'Third']) await chat.sendMessage({ text });
  expect([chat.status, chat.messages[0].parts[0].text]).toEqual(['ready', BAD]);
  expect(model.requests[1].body.messages.map(({ content }) => content)).toEqual(['Second', 'ok', 'Third']);
});

test('the mark of a denial goes with its owner', async () => {
  const { api, count } = await afterADenial();
  await api.request('DELETE', '/owner');
  expect(await count('denials')).toBe(0);
});

test('and after 30 days', async () => {
  const clock = testClock();
  const { database, count } = await afterADenial();
  await database.run('UPDATE denials SET denied_at = denied_at - ?', 31 * 24 * 60 * MINUTE);
  clock.advance(61 * MINUTE);
  await until(async () => (await count('denials')) === 0);
});
