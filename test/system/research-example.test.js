import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../helpers/free-port.js';
import { launch } from '../helpers/process.js';
import { SECRET } from '../helpers/receiver.js';
import { until } from '../helpers/stream.js';
import { folder } from '../helpers/world.js';

const cwd = fileURLToPath(new URL('../../examples/research', import.meta.url));
const request = JSON.parse(/-d '(.+)'/.exec(readFileSync(join(cwd, 'README.md'), 'utf8'))[1]);

test('the example of research delivers its report, though the server is killed while the archive works', async () => {
  const PORT = await freePort();
  const shared = { WEBHOOK_SECRET: SECRET, PUBLIC_URL: `http://127.0.0.1:${PORT}` };
  const services = spawn(process.execPath, ['services.js'], {
    cwd,
    env: { ...shared, SERVICES_PORT: '0', SEARCH_MS: '1500' },
  });
  onTestFinished(() => services.kill());
  let printed = '';
  services.stdout.setEncoding('utf8').on('data', (text) => {
    printed += text;
  });
  await until(() => printed.includes('\n'));
  const [SERVICES_URL] = /http\S+/.exec(printed);
  const DATABASE_URL = `sqlite:${join(folder({}), 'research.db')}`;
  const start = () =>
    launch(cwd, { env: { ...shared, PORT, SERVICES_URL, DATABASE_URL, LEASE_MS: '600' } }).listening();

  const doomed = await start();
  const { status, body } = await doomed.post('/chat', request);
  expect(status).toBe(202);
  await until(async () => (await doomed.get(`/runs/${body.run_id}`)).status !== 'running');
  await doomed.process.kill();
  const api = await start();

  await until(() => printed.includes('## assam'));
  expect(printed).toContain(`Run ${body.run_id} is done.`);
  expect(printed.match(/Searching/g)).toHaveLength(3);
  expect(printed).toMatch(/## sencha\n\nSencha is.*## oolong\n\nOolong is.*## assam\n\nAssam is/s);
  expect((await api.get(`/runs?parent_run_id=${body.run_id}`)).data).toMatchObject(Array(3).fill({ status: 'done' }));

  const forged = await fetch(`${SERVICES_URL}/webhooks`, { method: 'POST', body: '{"data": {}}' });
  expect(forged.status).toBe(401);
});
