import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { launch, runNode } from '../helpers/process.js';
import { resultsIn, until } from '../helpers/stream.js';

const example = (path) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

/** Starts an example as its README says, and gives a function that has the demo model call a tool. */
async function startExample(name) {
  const cwd = example(name);
  const child = spawn(process.execPath, ['api.js'], { cwd, env: { API_PORT: '0' } });
  onTestFinished(() => child.kill());
  const [API_URL] = /http\S+/.exec(await once(child.stdout, 'data'));
  const api = await launch(cwd, { env: { API_URL, DATABASE_URL: 'sqlite::memory:' } }).listening();
  return async (tool, args) => {
    const { steps } = await api.chat({ message: `call ${tool} ${JSON.stringify(args)}` });
    return JSON.parse(resultsIn(steps)[0].content);
  };
}

test('the example of function tools runs', async () => {
  const api = await launch(example('function-tools'), { env: { DATABASE_URL: 'sqlite::memory:' } }).listening();
  const run = await api.chat({ message: 'call orders.list {}', context: { customer: 'c1' } });
  expect(JSON.parse(resultsIn(run.steps)[0].content)).toMatchObject([{ item: 'Kettle' }]);
});

test('the example of HTTP tools runs', async () => {
  const use = await startExample('http');
  const { id } = await use('notes.add', { text: 'Buy tea' });
  expect(await use('notes.get', { id })).toEqual({ id: '1', text: 'Buy tea' });
});

test('the example of OpenAPI tools runs', async () => {
  const use = await startExample('openapi');
  await use('shop.refundOrder', { id: 'A2', body: { reason: 'Chipped' } });
  expect(await use('shop.listOrders', { status: 'refunded' })).toMatchObject([{ id: 'A2', reason: 'Chipped' }]);
});

test('the example of MCP answers the request in its README', async () => {
  const cwd = example('mcp');
  const api = await launch(cwd, { env: { DATABASE_URL: 'sqlite::memory:' } }).listening();
  const request = JSON.parse(/-d '(.+)'/.exec(readFileSync(join(cwd, 'README.md'), 'utf8'))[1]);
  await until(async () => JSON.stringify(await api.get('/tools')).includes('files.'));
  const [result] = resultsIn((await api.chat(request)).steps);
  expect(result).toMatchObject({ success: true, content: expect.stringContaining('notes') });
  await api.process.kill('SIGTERM');
});

test('the example of built-in tools runs', () => {
  const { status, stdout } = runNode(example('builtins/run.js'));
  expect(stdout).toMatch(/web_search.*Tea prices.*web_fetch.*\| Sencha \| 4 \|.*run_javascript\n11/s);
  expect(status).toBe(0);
});
