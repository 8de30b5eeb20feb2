import { join } from 'node:path';
import { expect, test } from 'vitest';
import { effectsIn, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { installation } from '../helpers/process.js';
import { resultsIn, stepsAfter, textIn, until } from '../helpers/stream.js';
import { call, gate } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

test('on SIGTERM new work is refused, and a run may finish', async () => {
  const mayEnd = gate();
  const model = await scriptedModel([{ text: 'Finished.', hold: mayEnd.opened }]);
  const api = await installation(model, { env: { SHUTDOWN_GRACE_MS: '60000', LEASE_MS: '10000' } }).start();
  const stream = await api.open();
  expect((await api.request('GET', '/ready')).status).toBe(200);
  const exited = api.process.kill('SIGTERM');
  await expect.poll(async () => (await api.request('GET', '/ready')).status).toBe(503);
  expect((await api.post('/chat', { message: 'Hi' })).body.error.code).toBe('shutting_down');
  mayEnd.open();
  expect([(await stream.end()).content, await exited]).toEqual(['Finished.', 0]);
});

test('what does not finish is handed over, but not in the middle of a side effect', async () => {
  const script = [
    { text: 'Endless', end: 'hang' },
    { calls: [call('charge', { label: 'a', ms: 3000 }), call('charge', { label: 'b' })] },
    { text: 'ok' },
  ];
  const model = await scriptedModel(script);
  const place = installation(model, {
    ...WITH_EFFECT_TOOLS,
    env: { SHUTDOWN_GRACE_MS: '2500', LEASE_MS: '600000', MAX_PARALLEL_TOOLS: '1' },
  });
  const labels = () => effectsIn(join(place.path, 'effects.log')).map(({ label }) => label);
  const old = await place.start();
  const talking = await old.open();
  await talking.untilText('Endless');
  const charging = await old.open({ on_disconnect: 'cancel' });
  await until(() => labels().length === 1);
  expect(await old.process.kill('SIGTERM')).toBe(0);

  const api = await place.start();
  const carryOn = async (stream) => {
    await stream.closed;
    expect(stream.failure).toBeUndefined();
    return stepsAfter([...stream.events, ...(await (await api.follow(stream.runId, stream.lastId)).end()).events]);
  };
  expect(textIn(await carryOn(talking))).toBe('ok');
  expect([resultsIn(await carryOn(charging)).map(({ success }) => success), labels()]).toEqual([
    [true, true],
    ['a', 'b'],
  ]);
});
