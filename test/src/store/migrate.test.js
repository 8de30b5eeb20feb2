import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../../src/store/migrate.ts';
import { MIGRATIONS } from '../../../src/store/migrations.ts';
import { SqliteDatabase } from '../../../src/store/sqlite.ts';

test('a later release that only adds leaves the database open to earlier ones', async () => {
  const database = new SqliteDatabase(':memory:');
  onTestFinished(() => database.close());
  const later = [...MIGRATIONS, 'CREATE TABLE later (id TEXT)'];
  for (const release of [MIGRATIONS, later, MIGRATIONS, later]) await migrate(database, release);
  expect(await database.all('SELECT * FROM later')).toEqual([]);
  // All that the release with five migrations looks at.
  expect(await database.all('SELECT max(version) AS version FROM migrations')).toEqual([{ version: 5 }]);
});
