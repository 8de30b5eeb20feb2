import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { MB } from '../../helpers/documents.js';
import { noise, upload } from '../../helpers/files.js';
import { folder, world } from '../../helpers/world.js';

const DISK_BYTES = 12 * MB;

/** Only root can mount a small disk. So the store is told of one, and the test sees whether it keeps within it. */
async function onSmallDisk() {
  const path = folder();
  const used = () => fs.readdirSync(path).reduce((sum, name) => sum + fs.statSync(join(path, name)).size, 0);
  const statfs = vi.spyOn(fs, 'statfsSync');
  statfs.mockImplementation(() => ({ blocks: DISK_BYTES, bavail: DISK_BYTES - used(), bsize: 1 }));
  syncBuiltinESMExports();
  onTestFinished(() => {
    statfs.mockRestore();
    syncBuiltinESMExports();
  });
  return { used, ...(await world(undefined, { env: { DATABASE_URL: `sqlite:${join(path, 'db')}` } })) };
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
