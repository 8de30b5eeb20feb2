import { expect, onTestFinished, test } from 'vitest';
import { createEngine } from '../../app/index.ts';
import { stepsAfter } from '../helpers/stream.js';
import { call, spyTool } from '../helpers/tools.js';
import { MODELS, scriptedModel, serve } from '../helpers/world.js';

async function engineFor(model, options) {
  const engine = await createEngine({
    env: { DATABASE_URL: 'sqlite::memory:' },
    providers: model.providers,
    ...options,
  });
  onTestFinished(() => engine.close());
  return engine;
}

async function all(stream) {
  const events = [];
  for await (const event of await stream) events.push(event);
  return events;
}

test.each(MODELS)('%s: the same steps as over HTTP', async (name) => {
  const model = await scriptedModel((_, n) =>
    n % 2 ? { text: ['4', '2'] } : { thinking: 'Hm', calls: [call('calculator', { expression: '6*7' }, 'a')] },
  );
  const essence = (events) => stepsAfter(events).map(({ created_at, duration_ms, ...step }) => step);
  const events = await all((await engineFor(model)).chat({ model: name, message: 'Hello' }));
  expect(essence(events)).toEqual(essence((await (await serve(model)).chat({ model: name })).events));
  expect(events.at(-1)).toMatchObject({ event: 'done', data: { content: '42' } });
});

test('a program answers an approval, follows from an id, and is refused like any caller', async () => {
  const engine = await engineFor(await scriptedModel([{ calls: [call('pay')] }, { text: 'ok' }]), {
    tools: [spyTool('pay', { approval: true }).tool],
  });
  const paused = (await all(engine.chat({ message: 'Pay' }, { owner: 'ann' }))).at(-1);
  const { run_id, pending } = paused.data;
  const answers = [{ step_id: pending[0].step_id, approve: true }];
  await expect(engine.resume(run_id, { answers })).rejects.toMatchObject({ code: 'not_found' });
  await expect(engine.chat({ mesage: 'Hi' })).rejects.toMatchObject({ code: 'unknown_field' });
  const resumed = await all(engine.resume(run_id, { answers }, { owner: 'ann' }));
  expect(stepsAfter(await all(engine.follow(run_id, { owner: 'ann', lastEventId: paused.id })))).toEqual(
    stepsAfter(resumed),
  );
});

test('a signal cancels, and so does leaving the loop where that was asked for', async () => {
  const engine = await engineFor(await scriptedModel([{ text: 'Half', end: 'hang' }]));
  expect((await all(engine.chat({ message: 'Hi' }, { signal: AbortSignal.timeout(20) }))).at(-1).data.stop_reason).toBe(
    'cancelled',
  );
  const stream = await engine.chat({ message: 'Hi', on_disconnect: 'cancel' });
  for await (const _ of stream) break;
  expect((await all(engine.follow(stream.runId))).at(-1).data.stop_reason).toBe('cancelled');
});

test('a run that is cut off by close does not look complete', async () => {
  const engine = await engineFor(await scriptedModel([{ text: 'Half', end: 'hang' }]), {
    env: { DATABASE_URL: 'sqlite::memory:', SHUTDOWN_GRACE_MS: '0' },
  });
  const reading = expect(all(await engine.chat({ message: 'Hi' }))).rejects.toMatchObject({ code: 'handed_over' });
  await engine.close();
  await reading;
});
