import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { call } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

/** Its tool writes to both outputs, and leaves a rejection of a megabyte for the log. */
async function noisyServer(options) {
  const model = await scriptedModel(({ body }) =>
    body.messages.at(-1).role === 'tool' ? { text: 'ok' } : { calls: [call('noisy')] },
  );
  const config = `tools: [{ name: 'noisy', execute() {
    for (const output of [process.stdout, process.stderr]) output.write('A word\\n');
    Promise.reject('x'.repeat(2 ** 20));
  } }]`;
  return installation(model, { config }).start(options);
}

async function expectUnharmed(api, runs) {
  for (let n = 0; n < runs; n++) expect((await api.chat()).content).toBe('ok');
  await expect.poll(() => api.get('/metrics')).toMatch(/^stepstream_log_lines_dropped_total [1-9]/m);
  const { child } = api.process;
  child.kill('SIGTERM');
  await expect.poll(() => child.exitCode).toBe(0);
}

test.runIf(existsSync('/dev/full'))('a log on a full disk stops nothing, and standard error says so', async () => {
  const api = await noisyServer({ wrapper: ['sh', '-c', 'exec "$@" >/dev/full', 'sh'] });
  await expectUnharmed(api, 2);
  expect(api.process.output.match(/log cannot be written \(ENOSPC/g)).toHaveLength(1);
});

test('nor do pipes that have been closed', async () => {
  const api = await noisyServer();
  api.process.child.stdout.destroy();
  api.process.child.stderr.destroy();
  await expectUnharmed(api, 2);
});

test('nor does a pipe that is no longer read', async () => {
  const api = await noisyServer();
  api.process.child.stdout.pause();
  await expectUnharmed(api, 12);
});

test('a log file that has room again is written again, and says how much is missing', async () => {
  const site = installation(await scriptedModel(), { env: { DATABASE_URL: 'sqlite::memory:' } });
  const file = join(site.path, 'log');
  writeFileSync(file, Buffer.alloc(2 ** 20));
  const api = await site.start({ wrapper: ['sh', '-c', 'ulimit -f 100; exec "$@" >>log', 'sh'] });
  await api.chat();
  await expect.poll(() => api.process.output).toContain('log cannot be written');
  writeFileSync(file, '');
  await api.chat();
  await expect.poll(() => readFileSync(file, 'utf8')).toMatch(/"lines":[1-9].*log lines were dropped/);
});
