import { describe, expect, test } from 'vitest';
import { claimOn } from '../../../src/store/lease-store.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { calls, waits } from '../../helpers/log.js';
import { lastingDatabase, storeOfAnotherNode } from '../../helpers/other-node.js';
import { until } from '../../helpers/stream.js';
import { gate, spyTool } from '../../helpers/tools.js';
import { byAgent, delegating, descendantsOf, named } from '../../helpers/trees.js';
import { scriptedModel, serve } from '../../helpers/world.js';

const HANGS = { text: 'Half', end: 'hang' };
const STARTED = [...calls(), { type: 'call.started', step: 0, repeatable: true }];

async function unheldIn(store) {
  await store.leases.take('test', 60 * MINUTE);
  return store.leases.unheld('test', { limit: 100 });
}

/** Leaves each unheld run, or only the one named, as if this many nodes had died with it. */
async function afterCrashes(store, crashes, only) {
  for (const run of await unheldIn(store)) {
    if (only && run.id !== only) continue;
    await store.leases.claim(run, 'test', { ...claimOn(run), crashes: crashes - 1 });
    await store.leases.release(run.id, 'test', 'crash');
  }
}

test('any number of deploys during one model call count for nothing', async () => {
  const model = await scriptedModel([...Array(8).fill(HANGS), { text: 'ok' }]);
  const env = { DATABASE_URL: await lastingDatabase() };
  let api = await serve(model, { env });
  const { runId } = await api.open();
  for (let deploys = 1; deploys <= 8; deploys++) {
    await until(() => model.requests.length === deploys);
    await api.close();
    api = await serve(model, { env });
  }
  expect((await (await api.follow(runId)).end()).content).toBe('ok');
});

describe('runs that have reached their last try', () => {
  test('have it alone, one whose tool was running first, while the tools of others wait', async () => {
    const { url, store, addRun } = await storeOfAnotherNode();
    const [bystander, suspect] = [await addRun(), await addRun({ entries: STARTED })];
    await afterCrashes(store, 5);
    await store.leases.noteCrashInTool(suspect);
    const order = [];
    const mayEnd = gate();
    const work = spyTool('work', { repeatable: true, behave: () => mayEnd.opened.then(() => order.push('suspect')) });
    const other = spyTool('other', { behave: () => order.push('other') });
    const model = await scriptedModel(({ body: { messages } }) => {
      if (messages.length > 1) return { text: 'ok' };
      if (messages[0].content === 'New') return { calls: [{ name: 'other' }] };
      order.push('bystander');
      return { text: 'ok' };
    });
    const api = await serve(model, {
      tools: [work.tool, other.tool],
      env: { DATABASE_URL: url, LEASE_MS: `${MINUTE}` },
    });
    await until(() => work.calls.length === 1);
    const fresh = await api.open({ message: 'New' });
    await fresh.untilStep(({ type, status }) => type === 'tool_call' && status === 'done');
    await api.chat({
      messages: [...'uau'].map((role) => ({ role: role === 'u' ? 'user' : 'assistant', content: 'Hi' })),
    });
    mayEnd.open();
    await Promise.all([fresh.end(), (await api.follow(bystander)).end()]);
    expect([order[0], order.toSorted()]).toEqual(['suspect', ['bystander', 'other', 'suspect']]);
  });

  test('are cleared by outlasting a lease, and then go in growing groups', async () => {
    const clock = testClock();
    const { url, store, addRun } = await storeOfAnotherNode();
    for (let at = 0; at < 9; at++) await addRun();
    await afterCrashes(store, 5);
    const model = await scriptedModel([HANGS]);
    await serve(model, { env: { DATABASE_URL: url, LEASE_MS: `${MINUTE}`, STALL_TIMEOUT_MS: `${60 * MINUTE}` } });
    for (const started of [1, 2, 3, 4, 6, 9]) {
      await expect
        .poll(() => {
          if (model.requests.length < started) clock.advance(1000);
          return model.requests.length;
        })
        .toBe(started);
    }
  });
});

describe('a run that has crashed nodes even while it was being given up is ended without being loaded', () => {
  const call = (status) => ({ type: 'tool_call', status });
  const result = (code) => ({ type: 'tool_result', code });
  const started = { type: 'call.started', step: 0, repeatable: false };

  test.each([
    ['an answer', [{ type: 'text.opened', kind: 'text' }], [{ type: 'text', status: 'discarded' }]],
    ['a call that has not started', calls(), [call('done'), result('not_run')]],
    ['a call that waits', [...calls(), waits(0)], [call('stopped'), result('not_run')]],
    ['a tool at work', [...calls(), started], [call('done'), { ...result('outcome_unknown'), may_have_run: true }]],
  ])('and does not leave %s open', async (_, entries, expected) => {
    const { url, store, addRun } = await storeOfAnotherNode();
    const id = await addRun({ entries });
    await afterCrashes(store, 7);
    const api = await serve(await scriptedModel(), { env: { DATABASE_URL: url } });
    expect((await (await api.follow(id)).end('error')).code).toBe('internal');
    expect(await api.get(`/runs/${id}`)).toMatchObject({ steps: expected, pending: [] });
  });

  test.each([
    ['lead', ['asker cancelled', 'lead failed', 'middle cancelled', 'writer cancelled']],
    ['middle', ['asker cancelled', 'lead done', 'middle failed', 'writer cancelled']],
  ])('and takes the runs below it along, if it is the %s of a tree', async (agent, endings) => {
    const { url, store } = await storeOfAnotherNode();
    const model = await scriptedModel(
      byAgent({
        lead: [{ calls: [delegating('middle')] }],
        middle: [{ calls: [delegating('asker'), delegating('writer')] }],
        asker: [{ calls: [{ name: 'pay' }] }],
        writer: [HANGS],
      }),
    );
    const agents = named({
      lead: { delegates: ['middle'] },
      middle: { delegates: ['asker', 'writer'] },
      asker: { tools: ['pay'] },
      writer: {},
    });
    const pay = spyTool('pay', { approval: true });
    const options = { agents, tools: [pay.tool], env: { DATABASE_URL: url } };
    const first = await serve(model, options);
    const { runId } = await first.open({ agent: 'lead' });
    await until(async () => model.requests.length === 4 && (await first.get(`/runs/${runId}`)).pending.length > 0);
    const ids = [runId, ...(await descendantsOf(first, runId)).map(({ id }) => id)];
    await first.close();
    // A parent has no driver to crash until a child's report wakes it.
    const [id, child] = ids.slice(agent === 'lead' ? 0 : 1);
    await store.inbox.post({ id, owner: 'local' }, [{ key: 'k', item: { type: 'report', runId: child } }]);
    await afterCrashes(store, 7, id);

    const api = await serve(model, options);
    const readAll = () => Promise.all(ids.map((id) => api.get(`/runs/${id}`)));
    await expect.poll(async () => (await readAll()).map((run) => `${run.agent} ${run.status}`).sort()).toEqual(endings);
    const runs = await readAll();
    const open = runs.flatMap(({ steps }) => steps).filter(({ status }) => ['streaming', 'waiting'].includes(status));
    expect([open, runs.flatMap(({ pending }) => pending), pay.calls]).toEqual([[], [], []]);
  });
});

test.each([
  ['format', { format: 99 }],
  ['entry', { entries: [{ type: 'from.the.future' }] }],
])('a run with an unknown %s is left as it is, and holds up no other', async (_, stored) => {
  const { url, store, addRun } = await storeOfAnotherNode();
  const unknown = await addRun(stored);
  const [before] = await unheldIn(store);
  const known = await addRun();
  const api = await serve(await scriptedModel(), { env: { DATABASE_URL: url } });
  expect((await (await api.follow(known)).end()).content).toBe('ok');
  const { status, body } = await api.request('GET', `/runs/${unknown}`);
  expect([status, body.error.code]).toEqual([503, 'newer_release']);
  await expect.poll(() => unheldIn(store)).toEqual([before]);
});

test('a run that is posted an unknown item is handed over, and no crash is counted', async () => {
  const { url, store } = await storeOfAnotherNode();
  const api = await serve(await scriptedModel([HANGS]), { env: { DATABASE_URL: url, LEASE_MS: '2000' } });
  const stream = await api.open();
  await stream.untilText('Half');
  await store.inbox.post({ id: stream.runId, owner: 'local' }, [{ key: 'k', item: { type: 'from.the.future' } }]);
  await expect
    .poll(async () => (await unheldIn(store)).map(claimOn))
    .toMatchObject([{ after: 'hand-over', crashes: 0 }]);
  expect((await store.runs.readLog(stream.runId, 0)).rows.flat().at(-1).type).toBe('text.opened');
});
