import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../../src/store/migrate.ts';
import { MIGRATIONS } from '../../../src/store/migrations.ts';
import { SqliteDatabase } from '../../../src/store/sqlite/database.ts';

function inMemory() {
  const database = new SqliteDatabase(':memory:');
  onTestFinished(() => database.close());
  return database;
}

test('a later release that only adds leaves the database open to earlier ones', async () => {
  const database = inMemory();
  const later = [...MIGRATIONS, 'CREATE TABLE later (id TEXT)'];
  for (const release of [MIGRATIONS, later, MIGRATIONS, later]) await migrate(database, release);
  expect(await database.all('SELECT * FROM later')).toEqual([]);
  // All that the release with five migrations looks at.
  expect(await database.all('SELECT max(version) AS version FROM migrations')).toEqual([{ version: 5 }]);
});

test("a store keeps its names when an application moves in, and a later table keeps out of the application's way", async () => {
  const database = inMemory();
  await migrate(database, MIGRATIONS.slice(0, 5));
  await database.run('DROP TABLE additive_migrations');
  await database.run(`INSERT INTO nodes VALUES ('old', 0)`);
  await database.run(`CREATE TABLE later AS SELECT 'theirs' AS id`);

  const later = [...MIGRATIONS, 'CREATE TABLE later (id TEXT); CREATE INDEX later_by_id ON later (id)'];
  expect((await migrate(database, later)).found).toBe(5);
  const { found, rename } = await migrate(database, later);
  await database.run(rename('INSERT INTO later (id) SELECT id FROM nodes'));
  const [ours, theirs] = [
    await database.all(rename('SELECT id FROM later')),
    await database.all('SELECT id FROM later'),
  ];
  expect([found, ours, theirs]).toEqual([later.length, [{ id: 'old' }], [{ id: 'theirs' }]]);
});
