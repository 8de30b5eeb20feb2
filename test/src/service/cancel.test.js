import { describe, expect, test } from 'vitest';
import { resultsIn, until } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

describe.each(MODELS)('%s', (name) => {
  test('a stop in mid-text keeps the text, closes the socket and counts usage', async () => {
    const { api, model } = await world([
      { calls: [call('current_time')], usage: { prompt: 100, completion: 7 } },
      { text: ['Hello', ' wor'], end: 'hang' },
    ]);
    const stream = await api.open({ model: name });
    const second = await api.follow(stream.runId);
    await stream.untilText('Hello wor');
    for (const _ of ['once', 'again']) expect((await api.cancel(stream.runId)).status).toBe(200);

    const run = await stream.end();
    expect(run).toMatchObject({ stop_reason: 'cancelled', content: 'Hello wor', usage: { estimated: true } });
    expect(run.messages.at(-1)).toEqual({ role: 'assistant', content: 'Hello wor' });
    expect((await second.end()).steps).toEqual(run.steps);
    const stored = await api.get(`/runs/${run.run_id}`);
    expect(stored.steps.at(-1)).toMatchObject({ status: 'stopped', content: 'Hello wor' });
    const [exact, guessed] = stored.model_calls.map(({ usage }) => usage);
    expect([exact.total_tokens, exact.estimated, guessed.estimated]).toEqual([107, undefined, true]);
    expect(guessed.prompt_tokens * guessed.completion_tokens).toBeGreaterThan(0);
    await until(() => model.openSockets === 0);
  });

  test('a stop in mid-tool gives every call one result, and the talk goes on', async () => {
    const slow = spyTool('slow', { behave: never });
    const { api, model } = await world([{ calls: [call('current_time'), call('slow')] }, { text: 'Hi.' }], {
      tools: [slow.tool],
    });
    const stream = await api.open({ model: name });
    await stream.untilStep((step) => step.type === 'tool_result' && slow.calls.length);
    await api.cancel(stream.runId);
    const run = await stream.end();
    expect(resultsIn(run.steps)).toMatchObject([{ success: true }, { code: 'cancelled', may_have_run: true }]);
    expect([slow.calls[0].context.signal.aborted, model.requests.length]).toEqual([true, 1]);

    const hi = { role: 'user', content: 'hi' };
    for (const added of [run.messages, run.messages.slice(0, 2)])
      await api.chat({ model: name, messages: [hi, ...added, hi] });
    expect(slow.calls).toHaveLength(1);
  });
});

test("the run id comes before the model's first byte, and a stop then closes its socket", async () => {
  const { api, model } = await world([{ text: 'Too late.', delayMs: 60_000 }]);
  const stream = await api.open();
  await until(() => model.openSockets === 1);
  await api.cancel(stream.runId);
  expect(await stream.end()).toMatchObject({ stop_reason: 'cancelled', steps: [], messages: [] });
  await until(() => model.openSockets === 0);
});

test('a caller that stays is no disconnect; one that hangs up is', async () => {
  const { api } = await world([
    { text: ['a', 'b'], gapMs: 20 },
    { text: 'a', end: 'hang' },
  ]);
  expect((await api.chat({ on_disconnect: 'cancel' })).stop_reason).toBe('stop');
  const stream = await api.open({ on_disconnect: 'cancel' });
  await stream.hangUp();
  await expect.poll(async () => (await api.get(`/runs/${stream.runId}`)).status).toBe('cancelled');
});

test('by default a run outlives its connection', async () => {
  const mayEnd = gate();
  const { api } = await world([{ text: 'Still here.', hold: mayEnd.opened }]);
  const stream = await api.open();
  await stream.untilText('Still here.');
  await stream.hangUp();
  expect(await api.get(`/runs/${stream.runId}`)).toMatchObject({
    status: 'running',
    steps: [{ content: 'Still here.' }],
  });
  mayEnd.open();
  await expect.poll(async () => (await api.get(`/runs/${stream.runId}`)).status).toBe('done');
});
