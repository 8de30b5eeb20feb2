import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createClient } from '../../client/index.ts';
import { effectsIn, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { freePort } from '../helpers/free-port.js';
import { installation, launch } from '../helpers/process.js';
import { resultsIn, stepsAfter, textIn, until, visible } from '../helpers/stream.js';
import { call, written } from '../helpers/tools.js';
import { MODELS, promptModel, scriptedModel } from '../helpers/world.js';

test('a half-streamed answer is withdrawn and asked for again, with nobody watching', async () => {
  const model = await scriptedModel([{ thinking: 'Hm', text: 'Half an', end: 'hang' }, { text: 'Whole.' }]);
  const place = installation(model);
  const first = await place.start();
  const before = await first.open({ conversation_id: 'c' });
  await before.untilText('Half an');
  const queued = await first.open({ conversation_id: 'c', message: 'Next', if_busy: 'queue' });
  await first.process.kill();

  const api = await place.start();
  await expect.poll(async () => (await api.get(`/runs/${queued.runId}`)).status).toBe('done');
  const after = await (await api.follow(before.runId, before.lastId)).end();
  const steps = stepsAfter([...before.events, ...after.events]);
  expect(steps.map((step) => [step.code ?? step.type, step.status])).toEqual([
    ['thinking', 'discarded'],
    ['text', 'discarded'],
    ['recovered', 'done'],
    ['text', 'done'],
  ]);
  expect(after.usage.estimated).toBe(true);
  expect(model.requests[2].body.messages.map(({ content }) => content)).toEqual(['Hello', 'Whole.', 'Next']);
});

test('a run that brings its process down is given up in the end', { timeout: 180_000 }, async () => {
  const model = await scriptedModel([{ calls: [call('fatal')] }]);
  const config = `tools: [{ name: 'fatal', repeatable: true, execute: () => process.kill(process.pid, 'SIGKILL') }]`;
  const place = installation(model, { config, env: { LEASE_MS: '200' } });
  const first = await place.start();
  const { runId } = await first.open();
  await first.process.exited;
  for (let crashes = 0; crashes < 5; crashes++) await launch(place.path, { env: { LEASE_MS: '200' } }).exited;
  const run = await (await (await place.start()).follow(runId)).end('error');
  expect([run.code, resultsIn(run.steps)[0].code]).toEqual(['internal', 'not_run']);
});

test('the client outlasts a crash of the server', async () => {
  const place = installation(await scriptedModel([{ text: 'Half', end: 'hang' }, { text: 'Whole.' }]), {
    env: { PORT: String(await freePort()) },
  });
  const api = await place.start();
  const run = createClient({ baseUrl: api.url }).chat({ message: 'Hello' });
  await until(() => textIn(run.state.steps) === 'Half');
  await api.process.kill();
  await until(() => run.state.connection === 'reconnecting');
  await place.start();
  expect([(await run.result()).content, textIn(run.state.steps)]).toEqual(['Whole.', 'Whole.']);
});

test.skipIf(process.platform === 'win32')(
  'a full disk is a clear error, and loses nothing that was acknowledged',
  async () => {
    const model = await scriptedModel([{ text: 'x'.repeat(50_000) }]);
    const place = installation(model);
    const cramped = await place.start({ wrapper: ['sh', '-c', 'ulimit -f 2000; exec "$@"', 'sh'] });
    const acknowledged = [];
    let reply;
    do {
      reply = await cramped.post('/chat', { message: 'Hello', stream: false });
      acknowledged.push(...[reply.headers.get('x-run-id') ?? []].flat());
    } while (reply.status === 200 && acknowledged.length < 200);
    expect([reply.status, reply.body.error.message]).toEqual([503, expect.stringContaining('disk may be full')]);
    await cramped.process.kill();

    const api = await place.start();
    expect(acknowledged.length).toBeGreaterThan(1);
    for (const id of acknowledged) expect((await (await api.follow(id)).end()).content).toHaveLength(50_000);
  },
);

test.each(MODELS)(
  '%s: a crash in the middle of a written call keeps the finished one, and runs neither twice',
  async (name) => {
    const second = written('charge', { label: 'two' });
    const model = await promptModel([
      { text: written('charge', { label: 'one' }) },
      { text: second.slice(0, second.indexOf('two') + 2), end: 'hang' },
      { text: second },
      { text: 'Paid.' },
    ]);
    const place = installation(model, WITH_EFFECT_TOOLS);
    const first = await place.start();
    const before = await first.open({ model: name });
    await before.untilStep((step) => step.arguments?.endsWith('"tw'));
    await first.process.kill();

    const after = await (await (await place.start()).follow(before.runId, before.lastId)).end();
    const steps = stepsAfter([...before.events, ...after.events]);
    expect([textIn(steps), visible(steps, 'tool_call').length]).toEqual(['Paid.', 2]);
    expect(effectsIn(join(place.path, 'effects.log')).map(({ label }) => label)).toEqual(['one', 'two']);
    expect(model.sent(2)).toBe(model.sent(1));
  },
);
