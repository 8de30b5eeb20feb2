import { expect, test } from 'vitest';
import { ProviderError } from '../../app/index.ts';
import { createProviders } from '../../providers/index.ts';
import { resultsIn, textIn } from '../helpers/stream.js';
import { gate, never } from '../helpers/tools.js';
import { serve } from '../helpers/world.js';

const serveOwn = (mine) => serve({}, { providers: { mine }, env: { DEFAULT_MODEL: 'mine/m', PROVIDER_RETRIES: '1' } });

test('an object of a class drives the tool loop', async () => {
  class Mine {
    #answer = 'It is ';
    models = ['m'];

    async call({ messages }, sink) {
      const last = messages.at(-1);
      if (last.role === 'tool') sink.text(this.#answer + last.text);
      else sink.callArguments(sink.openCall('', 'calculator'), '{"expression":"6*7"}');
      sink.usage({ prompt: 3, completion: 2 }, true);
      return { finish: 'stop' };
    }
  }
  const run = await (await serveOwn(new Mine())).chat();
  expect([run.content, run.usage.total_tokens, resultsIn(run.steps).length]).toEqual(['It is 42', 10, 1]);
});

test('its counts become whole numbers', async () => {
  const api = await serveOwn({
    async call(_, sink) {
      sink.text('ok');
      sink.usage({ prompt: 7.75, completion: Number.NaN, cached: 2.25, reasoning: -1, cost: Infinity }, true);
      return { finish: 'stop' };
    },
  });
  expect((await api.chat()).usage).toEqual({
    prompt_tokens: 8,
    completion_tokens: 0,
    total_tokens: 8,
    cached_tokens: 2,
  });
});

test.each([
  [() => Promise.reject(new Error('hush')), 'provider_unavailable', /log has the details/, 1],
  [() => undefined, 'provider_unavailable', /log has the details/, 1],
  [
    () => Promise.reject(new ProviderError('rate_limited', 'Slow down.', { retryAfterMs: 0 })),
    'rate_limited',
    /Slow down/,
    2,
  ],
])('a call that fails ends the run with an error: %#', async (fail, code, content, tries) => {
  let calls = 0;
  const api = await serveOwn({ call: () => ++calls && fail() });
  expect(await api.chat({}, 'error')).toMatchObject({ code, content: expect.stringMatching(content) });
  expect(calls).toBe(tries);
});

test('one that ignores its signal neither holds up a cancel, nor writes to the run afterwards', async () => {
  const called = gate();
  const api = await serveOwn({
    call(_, sink) {
      sink.text('Half');
      called.open(sink);
      return never();
    },
  });
  const stream = await api.open();
  const sink = await called.opened;
  const runId = (await api.get('/runs')).data[0].id;
  await api.cancel(runId);
  expect((await stream.end()).stop_reason).toBe('cancelled');
  sink.thinking('Late');
  const { steps } = await api.get(`/runs/${runId}`);
  expect([steps.length, textIn(steps)]).toEqual([1, 'Half']);
});

test.each([
  [{ call: 'no' }, /providers\.mine\.call/],
  [{ aiSdk: 'vertex' }, /providers\.mine\.aiSdk: must be a function/],
  [{ baseUrl: 'http://localhost', apiKey: 5 }, /providers\.mine\.apiKey/],
])('the entry %j is refused by name', (mine, message) => {
  expect(() => createProviders({}, { mine })).toThrow(message);
});
