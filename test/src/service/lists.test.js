import { expect, test } from 'vitest';
import { openStore } from '../../helpers/files.js';
import { call, never, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve } from '../../helpers/world.js';

const LARGE = 'x'.repeat(1_100_000);
const TEXT = ['input', 'steps', 'messages', 'model_calls', 'content'];

/** A run of every status, and a second node that has none of them in memory. */
async function runsOfEveryStatus() {
  const store = await openStore();
  const model = await scriptedModel([]);
  const tools = [spyTool('gated', { approval: true }).tool, spyTool('stuck', { behave: never }).tool];
  const api = await serve(model, { tools, env: store.env });
  const start = (turn, body) => {
    model.script = [turn];
    return api.open({ message: LARGE, metadata: { a: 1 }, ...body });
  };
  await (await start({ text: 'ok' })).end();
  await (await start({ status: 401 })).end('error');
  await (await start({ calls: [call('gated')] })).end();
  const running = await start({ calls: [call('stuck')] }, { conversation_id: 'c' });
  await running.untilStep((step) => step.status === 'done');
  await api.cancel((await start({}, { conversation_id: 'c', if_busy: 'queue' })).runId);
  await start({}, { conversation_id: 'c', if_busy: 'queue' });
  return { store, other: await serve(model, { tools, env: store.env }) };
}

test('a list says of each run what the run does, and needs no log for it', async () => {
  const { store, other } = await runsOfEveryStatus();
  const { data } = await other.get('/runs');
  expect(data.map(({ status }) => status)).toEqual(['queued', 'cancelled', 'running', 'paused', 'failed', 'done']);
  for (const listing of data) {
    const run = Object.entries(await other.get(`/runs/${listing.id}`));
    expect(listing).toEqual(Object.fromEntries(run.filter(([name]) => !TEXT.includes(name))));
  }
  await store.database.run(`UPDATE log SET entries = 'not JSON'`);
  expect((await other.get('/runs')).data.map(({ status }) => status)).toEqual(data.map(({ status }) => status));
});

test('a listing that is missing or behind, as an earlier release leaves it, is made from the log', async () => {
  const { store, other } = await runsOfEveryStatus();
  const before = await other.get('/runs');
  await store.database.run(`UPDATE runs SET listing = CASE status WHEN 'done' THEN '{"rows":1,"listing":{}}' END`);
  expect(await other.get('/runs')).toEqual(before);
  expect(await store.count('runs WHERE listing IS NULL')).toBe(0);
});

test('a page of a conversation ends early where its text is large, and the next one goes on', async () => {
  const api = await serve(await scriptedModel([{ text: 'ok' }]), { models: { 'chat/m': { contextWindow: 1e8 } } });
  for (const letter of 'abc')
    await api.chat({ conversation_id: 'c', message: letter.repeat(9e6), compact_at_tokens: 1e7 });
  const pagesOf = async (path, describe) => {
    const pages = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await api.get(`/conversations/c/${path}?cursor=${cursor}`);
      pages.push(page.data.map(describe).join(''));
      cursor = page.next_cursor;
    }
    return pages;
  };
  expect(await pagesOf('messages', ({ content }) => content[0])).toEqual(['ao', 'bo', 'co']);
  expect(await pagesOf('runs', ({ input }) => input[0].content[0])).toEqual(['cb', 'a']);
});
