import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { closeDatabase, openDatabase } from '../../src/store/open.ts';
import { emptyDatabase } from './database.js';
import { folder } from './world.js';

export const dataUrl = (type, bytes) => `data:${type};base64,${Buffer.from(bytes).toString('base64')}`;

export const inline = (filename, type, bytes) => ({
  type: 'file',
  file: { filename, file_data: dataUrl(type, bytes) },
});
export const picture = (bytes, type = 'image/png') => ({ type: 'image_url', image_url: { url: dataUrl(type, bytes) } });
export const byId = (id) => ({ type: 'file', file: { file_id: id } });

/** The `messages` of one question with attachments. */
export const asking = (...parts) => [{ role: 'user', content: [{ type: 'text', text: 'Look' }, ...parts] }];

export const upload = (api, name, bytes) => api.post(`/files?name=${encodeURIComponent(name)}`, Buffer.from(bytes));

export const noticesIn = (steps) => steps.filter(({ type }) => type === 'notice').map(({ content }) => content);

/** Bytes that do not compress, and are the same every time. */
export const noise = (size, seed = 0) => createHash('shake256', { outputLength: size }).update(`${seed}`).digest();

const FILE_TABLES = ['files', 'file_contents', 'file_pieces', 'file_holds', 'trash'];
export const NO_FILES = Object.fromEntries(FILE_TABLES.map((table) => [table, 0]));

/** A store that the test can look into while a server uses it. */
export async function openStore() {
  const empty = await emptyDatabase();
  const url = empty.startsWith('sqlite') ? `sqlite:${join(folder(), 'db')}` : empty;
  const opened = await openDatabase(url, 'The test', { leaseMs: 10_000 });
  onTestFinished(() => closeDatabase(opened));
  const { database } = opened;
  const count = async (table) => Number((await database.all(`SELECT count(*) AS n FROM ${table}`))[0].n);
  const fileRows = async () => Object.fromEntries(await Promise.all(FILE_TABLES.map(async (t) => [t, await count(t)])));
  return { env: { DATABASE_URL: url }, database, count, fileRows };
}
