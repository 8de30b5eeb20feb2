import { describe, expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { resultsIn, until } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

describe.each(MODELS)('%s', (name) => {
  test('a run stops once its tokens are spent, and says what they cost', async () => {
    const models = { '*': { price: { input: 2, output: 10 } } };
    const { api } = await world([{ calls: [call('current_time')], usage: { prompt: 1000, completion: 100 } }], {
      models,
    });
    const run = await api.chat({ model: name, max_total_tokens: 2000 });
    expect(run).toMatchObject({ stop_reason: 'budget', iterations: 2, usage: { total_tokens: 2200, cost: 0.006 } });
    expect(resultsIn(run.steps).map(({ code }) => code)).toEqual([undefined, 'not_run']);
  });

  test('a run that outlasts its time fails, and closes its socket', async () => {
    const clock = testClock();
    const { api, model } = await world([{ text: 'Slow', end: 'pings' }]);
    const stream = await api.open({ model: name, timeout_ms: MINUTE });
    await stream.untilText('Slow');
    clock.advance(MINUTE);
    expect(await stream.end('error')).toMatchObject({ code: 'timeout' });
    await until(() => model.openSockets === 0);
  });
});

test('a request cannot outlast RUN_TIMEOUT_MS, and a cost that is not known is not given', async () => {
  const { api } = await world([{ text: 'Slow', end: 'hang' }], { env: { RUN_TIMEOUT_MS: '50' } });
  const run = await api.chat({ timeout_ms: 600_000 }, 'error');
  expect([run.content, run.usage.cost]).toEqual([expect.stringContaining('50 ms'), undefined]);
});

test('a pause does not count toward the time', async () => {
  const clock = testClock();
  const { api } = await world([{ calls: [call('work')] }, { text: 'ok', delayMs: 20 }], {
    tools: [spyTool('work', { repeatable: true }).tool],
  });
  const { run_id } = await api.chat({ step_mode: true, timeout_ms: 2 * MINUTE });
  clock.advance(3 * MINUTE);
  expect((await api.resume(run_id)).content).toBe('ok');
});

test('a timeout_ms above the ceiling is cut, with a notice', async () => {
  const { api } = await world(() => ({ text: 'Hi' }), { env: { RUN_TIMEOUT_MS: '60000' } });
  const notices = async (timeout_ms) => (await api.chat({ timeout_ms })).steps.filter(({ type }) => type === 'notice');
  expect(await notices(60_001)).toMatchObject([{ code: 'setting_ignored', content: expect.stringContaining('60000') }]);
  expect(await notices(60_000)).toEqual([]);
});
