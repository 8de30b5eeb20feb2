import { expect, onTestFinished, test } from 'vitest';
import { pagesOf } from '../../../src/store/copy.ts';
import { SqliteDatabase } from '../../../src/store/sqlite/database.ts';

const MB = 2 ** 20;

test('a page holds 100 rows, 4 MB or one row, and every row comes once', async () => {
  const database = new SqliteDatabase(':memory:');
  onTestFinished(() => database.close());
  await database.run('CREATE TABLE pieces (file TEXT, position INTEGER, bytes BLOB, PRIMARY KEY (file, position))');
  const sizes = [...Array(110).fill(10), 5 * MB, ...Array(20).fill(MB / 4)];
  for (const [at, size] of sizes.entries())
    await database.run(`INSERT INTO pieces VALUES ('a', ?, zeroblob(?))`, at, size);
  await database.run(`INSERT INTO pieces VALUES ('b', 0, NULL)`);

  const pages = [];
  for await (const rows of pagesOf(database, 'pieces', ['file', 'position']))
    pages.push(rows.map(({ bytes }) => bytes?.length));
  expect(pages.map(({ length }) => length)).toEqual([100, 10, 1, 15, 6]);
  expect(pages.flat()).toEqual([...sizes, undefined]);
});
