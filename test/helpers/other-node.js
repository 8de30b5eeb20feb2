import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { newId } from '../../src/support/ids.ts';
import { emptyDatabase } from './database.js';
import { ALWAYS_START, start } from './log.js';
import { folder } from './world.js';

/** The address of an empty store that several nodes can open. */
export async function lastingDatabase() {
  const url = await emptyDatabase();
  return url.startsWith('sqlite') ? `sqlite:${join(folder(), 'db')}` : url;
}

/** A store in which a test writes runs by hand, as those of the node `other`. */
export async function storeOfAnotherNode() {
  const url = await lastingDatabase();
  const store = await openStore(url, 10_000);
  onTestFinished(() => store.close());
  async function addRun({ format = 1, entries, message = 'Hello' } = {}) {
    const id = newId();
    const first = start({ model: 'chat/m', input: [{ role: 'user', content: message }] });
    await store.runs.create(
      { id, node: 'other', start: { ...first, owner: 'local', format }, reserves: 0 },
      ALWAYS_START,
    );
    if (entries)
      await store.runs.append({ runId: id, epoch: 1, row: 1, entries: entries.map((entry) => ({ at: 0, ...entry })) });
    return id;
  }
  return { url, store, addRun };
}
