import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copyStore } from '../../../src/store/copy.ts';
import { pdf, png } from '../../helpers/documents.js';
import { NO_FILES, openStore } from '../../helpers/files.js';
import { folder, world } from '../../helpers/world.js';

// Written by the release of schema 5, with what it answered. Images and a PDF stand in its logs and messages:
// in questions, in a tool's result, in a message that steered a run, and beside a summary.
const STORED = new URL('../../stores/attachments/format-5.db', import.meta.url);
const replies = JSON.parse(readFileSync(new URL('format-5.json', STORED)));

async function upgraded() {
  const [store, path] = [await openStore(), join(folder(), 'db')];
  copyFileSync(STORED, path);
  await copyStore(path, store.env.DATABASE_URL);
  const count = (source, column) =>
    store.count(`${source} ${column} LIKE '%base64,iVBOR%' OR ${column} LIKE '%base64,JVBER%'`);
  const inlineRows = async () =>
    (await count('log WHERE', 'entries')) +
    (await count('messages WHERE', 'body')) +
    (await count('messages WHERE', 'summary'));
  return { store, inlineRows, ...(await world(undefined, { env: { ...store.env, RUN_RETENTION_MS: '0' } })) };
}

test('attachments of an earlier release read as they did, before and after they have become files', async () => {
  const { api, store, inlineRows } = await upgraded();
  expect(await inlineRows()).toBeGreaterThan(8);
  for (const _ of ['before', 'after'])
    for (const [path, reply] of Object.entries(replies)) expect(await api.get(path), path).toEqual(reply);
  // The run that is in no conversation stays as it is.
  expect(await inlineRows()).toBe(1);
  expect(await store.fileRows()).toMatchObject({ files: 5, file_contents: 5, trash: 0 });
  await api.request('DELETE', '/owner');
  expect(await store.fileRows()).toEqual(NO_FILES);
});

test('a new turn converts them too, also twice at once, and the model gets them all', async () => {
  const { api, model, store } = await upgraded();
  await Promise.all([1, 2].map(() => api.chat({ conversation_id: 'c', if_busy: 'queue' })));
  for (const bytes of [png(1), png(2), png(3), pdf(['The harvest was quince'])])
    expect(model.sent(-1)).toContain(bytes.toString('base64'));
  expect(await store.count('files')).toBe(4);
  await api.chat({ conversation_id: 'short' });
  expect(model.sent(-1)).toContain(png(4).toString('base64'));
});
