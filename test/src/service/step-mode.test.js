import { expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { visible } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const doing = (what) => ({ thinking: 'Hm', calls: [call('work', { what })] });

test.each(MODELS)('%s: one iteration at a time, with an undo and a word in between', async (name) => {
  const work = spyTool('work');
  const { api, model } = await world([doing('first'), doing('wrong'), { text: 'ok' }], { tools: [work.tool] });
  const first = await api.chat({ model: name, step_mode: true });
  const id = first.run_id;
  expect(first).toMatchObject({ stop_reason: 'paused', pending: [], iterations: 1 });
  expect(await api.resume(id)).toMatchObject({ stop_reason: 'paused', iterations: 2 });

  const { body } = await api.post(`/runs/${id}/undo`);
  expect(body).toMatchObject({
    stop_reason: 'paused',
    iterations: 1,
    effects: [{ name: 'work', arguments: '{"what":"wrong"}', success: true }],
  });
  expect(body.steps.slice(3).map(({ status }) => status)).toEqual(['discarded', 'discarded', 'discarded']);

  const last = await api.resume(id, { message: 'Another way', tool_choice: 'none' });
  expect(visible(last.steps, 'user')).toMatchObject([{ content: 'Another way' }]);
  expect(last.messages.map(({ role }) => role)).toEqual(['assistant', 'tool', 'user', 'assistant']);
  expect(last.usage.total_tokens).toBe(45);
  expect(model.sent(2)).not.toContain('wrong');
  expect(JSON.stringify(model.requests[2].body.tool_choice)).toContain('none');
  for (const action of ['resume', 'undo'])
    expect((await api.post(`/runs/${id}/${action}`)).body.error.code).toBe('run_not_paused');
});

test('a repeated resume or undo with one Idempotency-Key happens once', async () => {
  const { api, model } = await world([doing('again')], { tools: [spyTool('work').tool] });
  const { run_id } = await api.chat({ step_mode: true });
  for (const _ of ['once', 'again'])
    expect((await api.with({ 'idempotency-key': 'go' }).resume(run_id)).iterations).toBe(2);
  for (const _ of ['once', 'again']) {
    expect((await api.with({ 'idempotency-key': 'back' }).post(`/runs/${run_id}/undo`)).body).toMatchObject({
      iterations: 1,
      effects: [{ step_id: 'step-4' }],
    });
  }
  expect((await api.with({ 'idempotency-key': 'go' }).post(`/runs/${run_id}/undo`)).body.error.code).toBe(
    'idempotency_mismatch',
  );
  expect(model.requests).toHaveLength(2);
  await api.post(`/runs/${run_id}/undo`);
  expect((await api.post(`/runs/${run_id}/undo`)).body.error.code).toBe('nothing_to_undo');
});

test('an approval finishes its iteration and no more; an undo withdraws a waiting call', async () => {
  const work = spyTool('work', { approval: true });
  const { api } = await world([doing('risky')], { tools: [work.tool] });
  const { run_id, pending } = await api.chat({ step_mode: true });
  expect(await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] })).toMatchObject({
    iterations: 1,
    pending: [],
  });
  expect((await api.resume(run_id)).pending).toHaveLength(1);
  expect((await api.post(`/runs/${run_id}/undo`)).body).toMatchObject({ pending: [], effects: [] });
  expect(work.calls).toHaveLength(1);
});

test('a pause that nobody comes back to ends the run', async () => {
  const clock = testClock();
  const { api } = await world([doing('once')], {
    tools: [spyTool('work').tool],
    env: { WAIT_TIMEOUT_MS: `${MINUTE}` },
  });
  const { run_id } = await api.chat({ step_mode: true });
  clock.advance(MINUTE);
  expect((await (await api.follow(run_id, undefined, '?wait=true')).end()).stop_reason).toBe('cancelled');
});

test("undoing past a caller's message keeps the message", async () => {
  const { api, model } = await world([doing('again')], { tools: [spyTool('work').tool] });
  const { run_id } = await api.chat({ step_mode: true });
  await api.resume(run_id, { message: 'In euros' });
  for (const _ of ['second', 'first']) await api.post(`/runs/${run_id}/undo`);
  await api.resume(run_id);
  expect(model.requests[2].body.messages.map(({ content }) => content)).toEqual(['Hello', 'In euros']);
});
