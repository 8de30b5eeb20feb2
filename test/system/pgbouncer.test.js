import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { closeDatabase, openDatabase } from '../../src/store/open.ts';
import { query } from '../helpers/database.js';
import { behindPgBouncer } from '../helpers/pgbouncer.js';
import { startPostgres } from '../helpers/postgres-server.js';
import { installation } from '../helpers/process.js';
import { until } from '../helpers/stream.js';
import { call, gate } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const POOLS = {
  session: { pool_mode: 'session', default_pool_size: 30 },
  // Far fewer sessions than clients, and a different one each time.
  transaction: { pool_mode: 'transaction', default_pool_size: 3, server_round_robin: 1 },
};

/** Two nodes, started together on an empty database. */
async function pooled(mode, script) {
  const model = await scriptedModel(script);
  const direct = await postgres.createDatabase();
  const url = `${await behindPgBouncer(direct, POOLS[mode])}?schema=chat`;
  const place = installation(model, { env: { DATABASE_URL: url, LEASE_MS: '4000', RATE_LIMIT_PER_MINUTE: '600' } });
  return { model, url, direct, nodes: await Promise.all([place.start(), place.start()]) };
}

describe.each(Object.keys(POOLS))('in %s mode', (mode) => {
  test('two nodes take many turns at once, and each reads what the other has stored', async () => {
    const script = ({ body }) =>
      body.messages.at(-1).role === 'user' ? { calls: [call('calculator', { expression: '6*7' })] } : { text: 'ok' };
    const { nodes, direct } = await pooled(mode, script);
    const turn = async (n) => {
      await nodes[n % 2].chat({ conversation_id: `c${n}` });
      return (await nodes[(n + 1) % 2].get(`/conversations/c${n}/messages`)).data
        .map(({ content }) => content)
        .slice(2);
    };
    expect(await Promise.all(Array.from({ length: 20 }, (_, n) => turn(n)))).toEqual(Array(20).fill(['42', 'ok']));
    expect(await query(direct, 'SELECT id FROM chat.runs')).toHaveLength(20);
  });

  test("a node follows, stops and takes over another's runs", async () => {
    const mayEnd = gate();
    const endless = { text: 'Endless', end: 'hang' };
    const { nodes } = await pooled(mode, [{ text: 'Whole', hold: mayEnd.opened }, endless, endless, { text: 'ok' }]);
    const followOne = async (text) => {
      const stream = await nodes[0].open();
      await stream.untilText(text);
      return Object.assign(await nodes[1].follow(stream.runId), { id: stream.runId });
    };
    const [ends, stopped, orphan] = [await followOne('Whole'), await followOne('Endless'), await followOne('Endless')];
    mayEnd.open();
    expect((await ends.end()).content).toBe('Whole');
    await nodes[1].cancel(stopped.id);
    expect(await stopped.end()).toMatchObject({ stop_reason: 'cancelled', content: 'Endless' });
    await nodes[0].process.kill();
    expect((await orphan.end()).content).toBe('ok');
  });

  test('a node that freezes in a transaction loses its locks', async () => {
    const direct = await postgres.createDatabase();
    const opened = await openDatabase(await behindPgBouncer(direct, POOLS[mode]), 'URL', {
      leaseMs: 1000,
      waitMs: 30_000,
    });
    onTestFinished(() => closeDatabase(opened));
    const frozen = opened.database.transaction(async (sql) => {
      await sql.run('LOCK TABLE runs');
      await query(direct, 'SELECT 1 FROM runs');
    });
    await expect(frozen).rejects.toThrow('cannot be reached');
  });

  test.each([
    ['a wrong password', (url) => Object.assign(new URL(url), { password: 'wrong' }).href, /authentication failed/],
    ['a wrong database', (url) => `${url}x`, /no such database/],
    ['a search path', (url) => `${url}?options=-c%20search_path%3Dchat`, /\?schema=NAME/],
  ])('%s is refused without waiting', async (_, spoil, message) => {
    const url = spoil(await behindPgBouncer(postgres.url, POOLS[mode]));
    await expect(openDatabase(url, 'URL', { leaseMs: 1000, waitMs: 600_000 })).rejects.toThrow(message);
  });
});

test('in session mode, text reaches a reader on another node as it streams', async () => {
  const { nodes } = await pooled('session', [{ text: 'Live', end: 'hang' }]);
  const joined = await nodes[1].follow((await nodes[0].open()).runId);
  await joined.untilText('Live');
  expect(joined.steps[0].status).toBe('streaming');
  expect(nodes[1].process.output).not.toContain('polls');
});

test('in transaction mode, a node says that it polls, and leaves nothing in the sessions that others get', async () => {
  const { nodes, url } = await pooled('transaction', [{ text: 'ok' }]);
  await until(() => nodes.every(({ process }) => process.output.includes('polls')));
  await nodes[0].chat();
  const LEFT = `SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION SELECT name FROM pg_prepared_statements
    UNION SELECT channel FROM pg_listening_channels() AS channel WHERE channel = 'stepstream'`;
  for (let session = 0; session < POOLS.transaction.default_pool_size; session++)
    expect(await query(url, LEFT)).toEqual([]);
});

test('statement mode is refused at the start, in its own words', async () => {
  const url = await behindPgBouncer(await postgres.createDatabase(), { pool_mode: 'statement' });
  await expect(openDatabase(url, 'URL', { leaseMs: 1000 })).rejects.toThrow(/statement pooling mode/);
});
