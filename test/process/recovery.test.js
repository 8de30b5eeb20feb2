import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createClient } from '../../client/index.ts';
import { effectsIn, effectTools, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { freePort } from '../helpers/free-port.js';
import { installation, launch } from '../helpers/process.js';
import { resultsIn, stepsAfter, textIn, until, visible } from '../helpers/stream.js';
import { call, written } from '../helpers/tools.js';
import { MODELS, promptModel, scriptedModel, serve } from '../helpers/world.js';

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

test('a tool that outlasts the lease runs once, with a second process looking for work', async () => {
  const model = await scriptedModel([{ calls: [call('charge', { label: 'long', ms: 4000 })] }, { text: 'ok' }]);
  const place = installation(model, { ...WITH_EFFECT_TOOLS, env: { LEASE_MS: '2000' } });
  const [one, other] = [await place.start(), await place.start()];
  const stream = await one.open();
  const { steps } = await (await other.follow(stream.runId)).end();
  expect([
    resultsIn(steps)[0].success,
    visible(steps, 'notice'),
    effectsIn(join(place.path, 'effects.log')).length,
  ]).toEqual([true, [], 1]);
});

test('a run that brings its process down is given up in the end', { timeout: 60_000 }, async () => {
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

/** Kills the process at its nth append: just after the commit, or just before it, when the tools have got furthest. */
const crashAt = (n, when) => `
  import { RunStore } from '${new URL('../../dist/src/store/run-store.js', import.meta.url)}';
  const { append } = RunStore.prototype;
  let appends = 0;
  RunStore.prototype.append = async function (...args) {
    const fatal = ++appends === ${n};
    const result = fatal && '${when}' === 'before' ? undefined : await append.apply(this, args);
    return fatal ? process.kill(process.pid, 'SIGKILL') : result;
  };`;

test.each(['after', 'before'])(
  'a crash %s any append leaves one ending, a valid history, and no charge made twice',
  { timeout: 180_000 },
  async (when) => {
    const round = (n) =>
      ['charge', 'look', 'charge'].map((name, at) => call(name, { label: `${name} ${n}.${at}`, ms: at * 15 }));
    const turns = [{ thinking: 'Hm', text: 'First', calls: round(1) }, { calls: round(2) }, { text: 'Done.' }];
    const model = await scriptedModel(({ body }) => ({
      gapMs: 1,
      ...(turns[body.messages.filter(({ role }) => role === 'assistant').length] ?? { text: 'Later.' }),
    }));
    const seen = new Set();

    for (let n = 1; ; n++) {
      const place = installation(model, {
        ...WITH_EFFECT_TOOLS,
        prelude: WITH_EFFECT_TOOLS.prelude + crashAt(n, when),
        env: { LEASE_MS: '100' },
      });
      const doomed = await place.start();
      const before = await doomed.open({ conversation_id: 'c', model: 'anthropic/m' });
      await before.closed;
      await doomed.process.kill();
      if (!before.failure) break;

      const log = join(place.path, 'effects.log');
      const api = await serve(model, {
        tools: effectTools(log),
        env: { DATABASE_URL: `sqlite:${place.path}/data/stepstream.db`, LEASE_MS: '200' },
      });
      const after = await (await api.follow(before.runId, before.lastId)).end();
      const { steps } = await api.get(`/runs/${before.runId}`);
      expect(stepsAfter([...before.events, ...after.events])).toEqual(steps);
      expect([textIn(steps), visible(steps, 'tool_result').length]).toEqual(['FirstDone.', 6]);
      for (const [at, made] of visible(steps, 'tool_call').entries()) {
        const starts = effectsIn(log).filter(({ label }) => label === JSON.parse(made.arguments).label);
        const { code = 'success' } = resultsIn(steps)[at];
        seen.add(`${made.name}: ${code}, ${starts.length}`);
        expect(new Set(starts.map(({ key }) => key)).size).toBeLessThanOrEqual(1);
      }
      expect((await api.chat({ conversation_id: 'c', model: 'anthropic/m' })).content).toBe('Later.');
      await api.close();
    }
    const allowed = [
      'charge: success, 1',
      'charge: outcome_unknown, 0',
      'charge: outcome_unknown, 1',
      'look: success, 1',
      'look: success, 2',
    ];
    expect(allowed).toEqual(expect.arrayContaining([...seen]));
    expect([...seen]).toEqual(expect.arrayContaining(['charge: outcome_unknown, 1', 'look: success, 2']));
    await until(() => model.openSockets === 0);
  },
);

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
