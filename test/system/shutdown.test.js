import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../helpers/postgres-server.js';
import { installation } from '../helpers/process.js';
import { scriptedModel } from '../helpers/world.js';

test('SIGTERM ends a node whose queries get no answer, and its run goes on elsewhere', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const model = await scriptedModel([{ text: 'Half', end: 'hang' }, { text: 'Whole.' }]);
  const place = installation(model, { env: { DATABASE_URL: postgres.url, LEASE_MS: '4000' } });
  const stuck = await place.start();
  const stream = await stuck.open();
  await stream.untilText('Half');

  const locker = new pg.Client(postgres.url);
  await locker.connect();
  await locker.query('BEGIN; LOCK TABLE runs, nodes');
  expect(await stuck.process.kill('SIGTERM')).toBe(0);
  await locker.end();
  expect((await (await (await place.start()).follow(stream.runId)).end()).content).toBe('Whole.');
});
