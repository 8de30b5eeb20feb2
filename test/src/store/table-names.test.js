import { expect, test } from 'vitest';
import { renamer } from '../../../src/store/table-names.ts';

const rename = renamer(new Map(['runs', 'log', 'runs_by_end'].map((name) => [name, `x_${name}`])), '"s"');

// biome-ignore format: a row for each case
test.each([
  ['SELECT n AS runs, minute_runs FROM\n  runs', 'SELECT n AS runs, minute_runs FROM\n  "s".x_runs'],
  ['FROM runs JOIN log ON log.run_id = runs.id FOR UPDATE OF runs', 'FROM "s".x_runs JOIN "s".x_log ON x_log.run_id = x_runs.id FOR UPDATE OF x_runs'],
  ['INSERT INTO log (a) VALUES (1) ON CONFLICT (a) DO UPDATE SET a = log.a', 'INSERT INTO "s".x_log (a) VALUES (1) ON CONFLICT (a) DO UPDATE SET a = x_log.a'],
  ['UPDATE runs SET log = 1', 'UPDATE "s".x_runs SET log = 1'],
  ['CREATE INDEX runs_by_end ON runs (ended_at)', 'CREATE INDEX x_runs_by_end ON "s".x_runs (ended_at)'],
  ['DROP INDEX runs_by_end', 'DROP INDEX "s".x_runs_by_end'],
  ['SELECT 1 FROM pg_namespace', 'SELECT 1 FROM pg_namespace'],
])('%s', (written, sent) => {
  expect(rename(written)).toBe(sent);
});
