import { describe, expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { resultsIn, textIn, until } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

describe.each(MODELS)('%s', (name) => {
  test.each(['error', 'eof', 'reset', 'pings'])(
    'a stream that ends with %s is withdrawn and tried again',
    async (end) => {
      const clock = testClock();
      const { api, model } = await world([{ text: ['a', 'b', 'c'], gapMs: 2, end }, { text: 'Whole.' }]);
      const stream = await api.open({ model: name });
      if (end === 'pings') {
        await stream.untilText('abc');
        clock.advance(6 * MINUTE);
      }
      await stream.untilStep((step) => step.code === 'retry');
      clock.advance(500);
      const run = await stream.end();
      expect(run.steps.map((step) => [step.code ?? step.type, step.status])).toEqual([
        ['text', 'discarded'],
        ['retry', 'done'],
        ['text', 'done'],
      ]);
      expect(run).toMatchObject({ content: 'Whole.', iterations: 1, usage: { estimated: true } });
      await until(() => model.openSockets === 0);
    },
  );
});

test('when retries are spent, what was seen is kept, and no call runs', async () => {
  const pay = spyTool('pay');
  const { api, model } = await world([{ text: 'So far', calls: [call('pay')], end: 'eof' }], {
    tools: [pay.tool],
    env: { PROVIDER_RETRIES: '1' },
  });
  const run = await api.chat({}, 'error');
  expect(run).toMatchObject({ code: 'provider_unavailable', retryable: true });
  expect([textIn(run.steps), resultsIn(run.steps)[0].code, pay.calls, model.requests.length]).toEqual([
    'So far',
    'not_run',
    [],
    2,
  ]);
  expect(run.messages.map(({ role }) => role)).toEqual(['assistant', 'tool']);
});

test('a refused request costs nothing, and is tried again only where that can help', async () => {
  const { api, model } = await world([
    { status: 429, headers: { 'retry-after': '0' } },
    { text: 'ok' },
    { status: 401 },
  ]);
  expect((await api.chat()).usage).toEqual(expect.not.objectContaining({ estimated: true }));
  const { status, body } = await api.post('/chat', { message: 'Hello', stream: false });
  expect([status, body.error.code, body.usage.total_tokens, model.requests.length]).toEqual([
    502,
    'provider_auth',
    0,
    3,
  ]);
  expect(await api.get(`/runs/${body.run_id}`)).toMatchObject({ status: 'failed', error: { code: 'provider_auth' } });
});

test('Retry-After is capped, and the wait can be cancelled', async () => {
  const { api } = await world([{ status: 429, headers: { 'retry-after': '86400' } }]);
  const stream = await api.open();
  expect((await stream.untilStep((step) => step.code === 'retry')).content).toContain('in 90.0 s');
  await api.cancel(stream.runId);
  expect((await stream.end()).stop_reason).toBe('cancelled');
});
