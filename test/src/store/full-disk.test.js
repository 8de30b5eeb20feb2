import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectToSqlite } from '../../../src/store/sqlite/driver.ts';
import { MB } from '../../helpers/documents.js';
import { noise, upload } from '../../helpers/files.js';
import { folder, serve, world } from '../../helpers/world.js';

const DISK_BYTES = 12 * MB;

/** Only root can mount a small disk. So the store is told of one, and the test sees whether it keeps within it. */
async function onSmallDisk() {
  const path = folder();
  const used = () => fs.readdirSync(path).reduce((sum, name) => sum + fs.statSync(join(path, name)).size, 0);
  const disk = { bytes: DISK_BYTES };
  const statfs = vi.spyOn(fs, 'statfsSync');
  statfs.mockImplementation(() => ({ blocks: DISK_BYTES, bavail: disk.bytes - used(), bsize: 1 }));
  syncBuiltinESMExports();
  onTestFinished(() => {
    statfs.mockRestore();
    syncBuiltinESMExports();
  });
  const env = { DATABASE_URL: `sqlite:${join(path, 'db')}` };
  return { used, disk, env, ...(await world(undefined, { env })) };
}

const FULL = { status: 503, body: { error: { message: expect.stringContaining('its disk is full') } } };

test('an upload that the disk has no room for is refused, and gives back what it took', async () => {
  const { api, used } = await onSmallDisk();
  expect(await upload(api, 'large', noise(13 * MB))).toMatchObject(FULL);
  expect(used()).toBeLessThan(DISK_BYTES - MB);
  expect((await upload(api, 'smaller', noise(8 * MB))).status).toBe(200);
});

test('messages stop short of filling the disk, so that a delete can make room', async () => {
  const { api, used } = await onSmallDisk();
  const message = 'x'.repeat(300_000);
  const say = () => api.post('/chat', { conversation_id: 'c', parent_message_id: 'root', message, stream: false });
  let reply = await say();
  while (reply.status === 200 && used() < DISK_BYTES) reply = await say();
  expect(reply).toMatchObject(FULL);
  expect(used()).toBeLessThan(DISK_BYTES - MB);
  expect((await api.request('DELETE', '/conversations/c')).status).toBe(204);
  expect((await say()).status).toBe(200);
});

test('reports and exports are given while the ledger cannot grow, and say that they lack runs', async () => {
  const { api, model, disk, env, used } = await onSmallDisk();
  for (let n = 0; n < 20; n++) await api.chat({ model: `chat/${String(n).repeat(100)}` });
  await api.close();
  const stored = connectToSqlite(env.DATABASE_URL.slice('sqlite:'.length));
  stored.exec('DELETE FROM ledger; DELETE FROM ledger_queue; UPDATE runs SET booked_epoch = 0; VACUUM');
  stored.close();
  disk.bytes = used() + MB;
  const full = await serve(model, { env });
  for (const path of ['/admin/usage', '/admin/overview', '/admin/runs'])
    expect(await full.get(path)).toMatchObject({ backfilling: true });
  expect(await full.get('/owner/export')).toMatch(/"type":"end".*\n$/);
  disk.bytes = DISK_BYTES;
  await expect.poll(() => full.get('/admin/usage')).toMatchObject({ data: [{ runs: 20, total_tokens: 300 }] });
});
