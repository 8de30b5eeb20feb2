import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { callBack } from '../helpers/callbacks.js';
import { effectsIn } from '../helpers/effects.js';
import { startPostgres } from '../helpers/postgres-server.js';
import { installation } from '../helpers/process.js';
import { startReceiver } from '../helpers/receiver.js';
import { until } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { byAgent, delegating, descendantsOf, named } from '../helpers/trees.js';
import { scriptedModel } from '../helpers/world.js';

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const AGENTS = named({
  lead: { delegates: ['middle'] },
  middle: { delegates: ['payer', 'renderer'], tools: ['charge'] },
  payer: { tools: ['charge', 'gated'] },
  renderer: { tools: ['render'] },
});

const SCRIPT = byAgent({
  lead: [{ calls: [delegating('middle')] }],
  middle: [{ calls: [delegating('payer'), delegating('renderer'), call('charge', { label: 'fee' })] }],
  payer: [{ calls: [call('charge', { label: 'deposit' })] }, { calls: [call('gated', { label: 'rest' })] }],
  renderer: [{ calls: [call('render')] }],
});

const prelude = (when) => `
  import { appendFileSync, existsSync } from 'node:fs';
  import { effectTools } from '${new URL('../helpers/effects.js', import.meta.url)}';
  import { stopTreeAtAppend } from '${new URL('../helpers/stop-at-append.js', import.meta.url)}';
  if (!existsSync('effects.log')) stopTreeAtAppend('${when}');
  function render(_, { callbackToken, idempotencyKey: key, defer }) {
    appendFileSync('effects.log', JSON.stringify({ label: 'render:' + callbackToken, key }) + '\\n');
    return defer();
  }
  const tools = [...effectTools('effects.log'), { name: 'render', parameters: { type: 'object' }, execute: render }];`;

test.each([
  ['after', 'SQLite'],
  ['before', 'SQLite'],
  ['after', 'PostgreSQL'],
  ['before', 'PostgreSQL'],
])('a tree that is three deep survives a crash %s any append, on %s', { timeout: 300_000 }, async (when, kind) => {
  const [model, receiver] = [await scriptedModel(SCRIPT), await startReceiver()];
  const place = installation(model, {
    prelude: prelude(when),
    config: `tools, agents: ${JSON.stringify(AGENTS)}, webhooks: [${JSON.stringify(receiver.config)}]`,
  });
  const url = kind === 'SQLite' ? `sqlite:${join(place.path, 'db')}` : await postgres.createDatabase();
  const start = () => place.start({ env: { DATABASE_URL: url, LEASE_MS: '3000' } });
  const effectsOf = (id) => effectsIn(join(place.path, 'effects.log')).filter(({ key }) => key.startsWith(id));

  /** Answers a tree's waits until it has ended, or stopped dead. */
  async function attend(api, id, hasStopped = () => false) {
    const answered = new Set();
    await until(async () => {
      const { ended_at, pending, status } = await api.get(`/runs/${id}`);
      const next = status === 'paused' && pending.find(({ step_id }) => !answered.has(step_id));
      if (hasStopped() || !next) return ended_at || hasStopped();
      answered.add(next.step_id);
      if (next.kind === 'callback') await callBack(api, effectsOf(next.run_id)[0].label.slice('render:'.length));
      else
        await api.post(`/runs/${id}/resume`, { answers: [{ step_id: next.step_id, approve: true }], background: true });
      return false;
    });
  }

  const doomed = await start();
  const roots = [];
  for (let getsThrough = false; !getsThrough; ) {
    const { run_id } = (await doomed.post('/chat', { agent: 'lead', message: 'Go', background: true })).body;
    const hasStopped = () => doomed.process.output.includes(`stopped ${run_id}`);
    await attend(doomed, run_id, hasStopped);
    roots.push(run_id);
    getsThrough = !hasStopped();
  }
  await doomed.process.kill();
  expect(roots.length).toBeGreaterThan(20);

  const api = await start();
  const store = await openStore(url, 10_000);
  let tokens = 0;
  for (const id of roots) {
    await attend(api, id);
    const runs = await Promise.all(
      [{ id }, ...(await descendantsOf(api, id))].map((run) => api.get(`/runs/${run.id}`)),
    );
    expect(runs.map(({ agent, status }) => `${agent} ${status}`).sort()).toEqual(
      Object.keys(AGENTS).map((agent) => `${agent} done`),
    );
    for (const run of runs) {
      const types = (await store.runs.readLog(run.id, 0)).rows.flat().map(({ type }) => type);
      expect(types.indexOf('run.ended')).toBe(types.length - 1);
    }

    const labels = runs.flatMap((run) => effectsOf(run.id)).map(({ label }) => label.split(':')[0]);
    const unknown = runs[0].content.match(/outcome_unknown/g) ?? [];
    expect(labels).toEqual([...new Set(labels)]);
    expect(labels.length + unknown.length).toBeGreaterThanOrEqual(4);

    const spent = runs.flatMap((run) => run.model_calls).reduce((sum, { usage }) => sum + usage.total_tokens, 0);
    expect([runs[0].usage.total_tokens, spent]).toEqual([9 * 15, 9 * 15]);
    tokens += spent;

    const told = (await store.runs.readLog(id, 0)).rows.flat().some(({ type }) => type === 'run.paused');
    const eventsOf = async (type) => {
      const events = await receiver.events(0);
      const isMeant = (_, at) => events[at]?.type === type && events[at].data.run_id === id;
      return new Set(receiver.requests.filter(isMeant).map(({ headers }) => headers['webhook-id'])).size;
    };
    await expect.poll(() => eventsOf('run.ended')).toBe(1);
    await expect.poll(async () => (await eventsOf('run.paused')) > 0).toBe(told);
  }
  await store.close();
  expect(await api.get('/usage')).toMatchObject({ tokens_used: tokens, active_runs: 0 });
  expect((await api.get('/admin/usage')).data).toMatchObject([{ runs: 4 * roots.length, total_tokens: tokens }]);
});
