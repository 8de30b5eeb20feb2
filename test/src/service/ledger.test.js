import { describe, expect, onTestFinished, test } from 'vitest';
import { overviewQuery, usageQuery } from '../../../src/protocol/usage.ts';
import { UsageReports } from '../../../src/service/usage.ts';
import { book } from '../../../src/store/ledger-queue.ts';
import { openStore as openOtherNode } from '../../../src/store/store.ts';
import { discardRuns } from '../../../src/store/trash.ts';
import { openStore } from '../../helpers/files.js';
import { call, spyTool } from '../../helpers/tools.js';
import { byAgent, delegating, named } from '../../helpers/trees.js';
import { scriptedModel, serve } from '../../helpers/world.js';

const HOUR = 3_600_000;
const START = Date.parse('2026-01-30');
const iso = (at) => new Date(at).toISOString();

/** A store with no server, which would tidy it. */
async function bareStore(store) {
  const { database, env } = store ?? (await openStore());
  const open = async () => {
    const node = await openOtherNode(env.DATABASE_URL, 10_000);
    onTestFinished(() => node.close());
    return node;
  };
  const node = await open();
  const reports = new UsageReports(node.ledger);
  return {
    database,
    node,
    open,
    usage: (query = {}) => reports.totals(usageQuery.parse(query)),
    overview: (query) => reports.overview(overviewQuery.parse(query)),
  };
}

/** Runs over four days, with one owner in three among the five largest. */
async function withRuns(count) {
  const store = await bareStore();
  let seed = 7;
  const below = (limit) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % limit;
  };
  const runs = Array.from({ length: count }, () => ({
    at: START + below(96 * HOUR),
    owner: `owner ${below(3) ? below(900) : below(5)}`,
    agent: [undefined, 'null', '*'][below(3)],
    model: ['a/1', 'b/"2"'][below(2)],
    tokens: 1 + below(100),
  }));
  await store.database.transaction(async (sql) => {
    for (const [id, { owner, tokens, ...run }] of runs.entries()) {
      const calls = [{ ...run, tokens: { prompt: tokens, completion: 0 }, firstTokenMs: tokens }];
      await book(sql, { id, owner: JSON.stringify(owner), booked_epoch: 0 }, { ...run, calls });
    }
  });
  return { ...store, runs };
}

function byHand(runs, { from = START, to = Infinity, group_by = [], ...filters }) {
  const rows = new Map();
  for (const run of runs) {
    if (run.at < from || run.at >= to || Object.entries(filters).some(([name, value]) => run[name] !== value)) continue;
    const groups = { ...run, day: iso(run.at).slice(0, 10), month: iso(run.at).slice(0, 7) };
    const key = JSON.stringify(group_by.map((name) => groups[name] ?? null));
    const [count, tokens] = rows.get(key) ?? [0, 0];
    rows.set(key, [count + 1, tokens + run.tokens]);
  }
  return Object.fromEntries(rows);
}

const keyed = (rows, groups = []) =>
  Object.fromEntries(
    rows.map((row) => [JSON.stringify(groups.map((name) => row[name])), [row.runs, row.total_tokens]]),
  );

test('any period, filter and grouping adds up to what the runs did, with two nodes summing at once', async () => {
  const { runs, node, open, usage } = await withRuns(1500);
  await Promise.all([node, await open()].map(({ ledger }) => ledger.sumQueue()));
  const [early, late] = [runs[0].at, runs[1].at].sort();
  const periods = [{}, { from: early, to: late }, { from: late, to: late + 1 }, { to: START + 49 * HOUR }];
  const questions = [
    {},
    { group_by: ['month', 'agent', 'model'] },
    { group_by: ['owner', 'day'] },
    { group_by: ['owner'], model: 'b/"2"' },
    { group_by: ['day'], owner: 'owner 1' },
    { group_by: ['model'], owner: 'owner 2', agent: '*' },
    { agent: 'null' },
  ];
  for (const period of periods) {
    const times = Object.fromEntries(Object.entries(period).map(([edge, at]) => [edge, iso(at)]));
    for (const question of questions) {
      const { data } = await usage({ ...question, ...times });
      expect(keyed(data, question.group_by)).toEqual(byHand(runs, { ...question, ...period }));
    }
  }

  const paged = [];
  for (let cursor; cursor !== null; ) {
    const page = await usage({ group_by: 'owner', limit: 150, cursor });
    paged.push(...page.data);
    cursor = page.next_cursor;
  }
  expect(paged).toEqual((await usage({ group_by: 'owner' })).data);
});

test('an overview has a point for every hour or day, and its series add up to it', async () => {
  const { runs, overview } = await withRuns(400);
  const hours = await overview({ from: iso(START + HOUR / 2), to: iso(START + 30.5 * HOUR), split_by: 'agent' });
  expect(hours).toMatchObject({ interval: 'hour', from: iso(START), to: iso(START + 31 * HOUR) });
  expect(hours.points.map(({ runs }) => runs)).toEqual(
    Array.from({ length: 31 }, (_, hour) => runs.filter(({ at }) => Math.floor((at - START) / HOUR) === hour).length),
  );
  expect(
    keyed(
      hours.series.map(({ name, total }) => ({ name, ...total })),
      ['name'],
    ),
  ).toEqual(byHand(runs, { to: START + 31 * HOUR, group_by: ['agent'] }));
  expect(hours.total.first_token_ms).toBe(Math.round(hours.total.total_tokens / hours.total.runs));

  for (const filter of [{}, { model: 'a/1' }]) {
    const days = await overview({ from: '2026-01-29', to: '2026-02', split_by: 'owner', ...filter });
    expect([days.interval, days.points.length, days.points[0].first_token_ms]).toEqual(['day', 31, null]);
    expect(days.series.map(({ is_rest }) => is_rest)).toEqual([...Array(8), true]);
    expect(
      days.series
        .slice(0, 5)
        .map(({ name }) => name)
        .sort(),
    ).toEqual([0, 1, 2, 3, 4].map((n) => `owner ${n}`));
    const owners = byHand(runs, { group_by: ['owner'], ...filter });
    for (const { name, total } of days.series.slice(0, 8))
      expect([total.runs, total.total_tokens]).toEqual(owners[JSON.stringify([name])]);
    expect(
      days.points.map((_, at) => days.series.reduce((sum, { points }) => sum + points[at].total_tokens, 0)),
    ).toEqual(days.points.map(({ total_tokens }) => total_tokens));
  }
});

test('forgotten owners leave their counts, under no name', async () => {
  const { runs, node, database, usage } = await withRuns(600);
  const gone = ['owner 1', 'owner 2'];
  for (const owner of gone) {
    await node.ownerEraser.begin(owner, { withUsage: true });
    await node.ownerEraser.finish(owner);
  }
  const nameless = runs.map((run) => (gone.includes(run.owner) ? { ...run, owner: null } : run));
  const question = { group_by: ['owner', 'day', 'model'] };
  const from = START + HOUR / 3;
  expect(keyed((await usage({ ...question, from: iso(from) })).data, question.group_by)).toEqual(
    byHand(nameless, { ...question, from }),
  );
  expect(await database.all(`SELECT 1 FROM ledger WHERE owner IN ('"owner 1"', '"owner 2"')`)).toEqual([]);
});

test('no figure in an old log stops the ledger', async () => {
  const { database, usage } = await bareStore();
  const tokens = { prompt: 7.75, completion: 1, cached: 2.25, reasoning: -3 };
  const spending = { at: START, model: 'a/1', calls: [{ model: 'a/1', tokens, cost: 1e300 }] };
  await database.transaction((sql) => book(sql, { id: 'a', owner: '"ann"', booked_epoch: 0 }, spending));
  expect(await usage()).toEqual({
    data: [expect.objectContaining({ runs: 1, total_tokens: 9, cached_tokens: 2, reasoning_tokens: 0, cost: 1e10 })],
    next_cursor: null,
  });
});

describe('runs that an earlier release stored', () => {
  const GROUPS = { group_by: 'owner,agent,model' };

  /** A tree with a handoff, a failure and a paused run, and then no trace of them in the ledger. */
  async function oldStore() {
    const store = await openStore();
    const model = await scriptedModel(
      byAgent({
        desk: [{ calls: [call('handoff__lead')] }],
        lead: [undefined, { calls: [delegating('aide')] }],
        broken: [{ status: 400 }],
        asker: [{ calls: [call('gated')] }],
      }),
    );
    const config = {
      env: store.env,
      models: { '*': { price: { input: 1, output: 2 } } },
      tools: [spyTool('gated', { approval: true }).tool],
      agents: named({
        desk: { handoffs: ['lead'] },
        lead: { delegates: ['aide'] },
        aide: {},
        broken: {},
        asker: { tools: ['gated'] },
      }),
    };
    const api = await serve(model, config);
    await api.chat({ agent: 'desk' });
    await api.chat({ agent: 'broken' }, 'error');
    const paused = await api.chat({ agent: 'asker' });
    const { data: booked } = await api.get(`/admin/usage?${new URLSearchParams(GROUPS)}`);
    const { data: listed } = await api.get('/admin/runs');
    await api.close();
    await store.database.run('DELETE FROM ledger');
    await store.database.run('UPDATE runs SET booked_epoch = 0, booked_calls = 0, category = NULL, listing = NULL');
    return { store, booked, listed, paused, restart: () => serve(model, config) };
  }

  test('are booked from their logs, and listed, and a paused one goes on from there', async () => {
    const { store, booked, listed, paused, restart } = await oldStore();
    const api = await restart();
    await expect.poll(() => store.count('runs WHERE category IS NULL')).toBe(0);
    expect(await api.get(`/admin/usage?${new URLSearchParams(GROUPS)}`)).toEqual({ data: booked, next_cursor: null });
    expect((await api.get('/admin/runs')).data).toEqual(listed);
    await api.resume(paused.run_id, { answers: [{ step_id: paused.pending[0].step_id, approve: true }] });
    expect((await api.get('/admin/usage?agent=asker')).data).toMatchObject([{ runs: 1, total_tokens: 30 }]);
  });

  test('are booked before they are erased', async () => {
    const { store, booked, listed } = await oldStore();
    const { node, usage } = await bareStore(store);
    await store.database.transaction((sql) => discardRuns(sql, listed));
    await node.trash.empty('local');
    expect(await store.count('log')).toBe(0);
    expect((await usage(GROUPS)).data).toEqual(booked);
  });
});
