import { once } from 'node:events';
import { get } from 'node:http';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { Stream, until } from '../helpers/stream.js';
import { gate } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

const prelude = `process.on('SIGUSR2', () => { gc(); gc(); const { heapUsed, external } = process.memoryUsage(); console.log('held', heapUsed + external); });`;
const env = { LEASE_MS: '60000', MAX_ANSWER_CHARS: '60000000' };
const start = (model) => installation(model, { prelude, env }).start({ nodeArgs: ['--expose-gc'] });

async function bytesHeld({ process }) {
  process.output = '';
  process.child.kill('SIGUSR2');
  return Number((await until(() => /held (\d+)/.exec(process.output)))[1]);
}

const stalledReader = async (url) => (await once(get(url), 'response'))[0];

const readOn = (response) => new Stream({ headers: new Headers(), body: Readable.toWeb(response) });

test('readers that stop reading hold no copy of a 50 MB answer, and slow nobody', { timeout: 120_000 }, async () => {
  const readersAreIn = gate();
  const piece = 'x'.repeat(50_000);
  const model = await scriptedModel(async () => {
    await readersAreIn.opened;
    return { text: Array(1000).fill(piece) };
  });
  const api = await start(model);
  const eager = await api.open();
  const stalled = await Promise.all(
    Array.from({ length: 10 }, () => stalledReader(`${api.url}/runs/${eager.runId}/events`)),
  );
  readersAreIn.open();
  expect((await eager.end()).content).toHaveLength(50_000_000);

  // The run itself holds its answer. A copy for each reader would be 500 MB more.
  expect(await bytesHeld(api)).toBeLessThan(200e6);
  expect((await readOn(stalled[0]).end()).steps[0].content).toHaveLength(50_000_000);
  for (const response of stalled) response.destroy();
});

test('nor do readers that join in the middle of a step, in any mode or protocol', { timeout: 120_000 }, async () => {
  const mayEnd = gate();
  const api = await start(await scriptedModel([{ text: Array(400).fill('x'.repeat(50_000)), hold: mayEnd.opened }]));
  const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hello' }] }];
  const asked = await fetch(`${api.url}/ai-sdk/chat`, { method: 'POST', body: JSON.stringify({ id: 'c', messages }) });
  const run = `/runs/${asked.headers.get('x-run-id')}`;
  await until(async () => (await api.get(run)).steps[0]?.content.length === 20_000_000);

  const before = await bytesHeld(api);
  const paths = [`${run}/events`, `${run}/events?stream_mode=snapshot`, '/ai-sdk/chat/c/stream'];
  const stalled = await Promise.all([...paths, ...paths].map((path) => stalledReader(api.url + path)));
  // Less than one copy, for all six.
  expect((await bytesHeld(api)) - before).toBeLessThan(10e6);
  mayEnd.open();
  for (const response of stalled.slice(0, 2)) {
    const { events } = await readOn(response).end();
    const { status, content } = events[0].data.step;
    expect([status, content.length]).toEqual(['streaming', 20_000_000]);
  }
  for (const response of stalled) response.destroy();
  await asked.body.cancel();
});
