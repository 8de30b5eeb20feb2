// examples/support, installed as its README says.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Api } from '../helpers/api.js';
import { useBrowser } from '../helpers/browser.js';
import { freePort } from '../helpers/free-port.js';
import { ROOT, read } from '../helpers/manual.js';
import { call } from '../helpers/tools.js';
import { folder, scriptedModel } from '../helpers/world.js';

const INSTALL_TIMEOUT_MS = 300_000;
const [SEARCH, REMEMBER, CARD, CODE, REFUND] =
  read('examples/support/README.md').match(/(?<=^\| `)(call|My|Say) [^`]+/gm);

const open = useBrowser();
const cwd = folder({}, afterAll);
const npm = (...args) => promisify(execFile)('npm', args, { cwd });
let unitTests;

beforeAll(async () => {
  const filter = (path) => !/^(node_modules|dist|data|package-lock\.json)$/.test(basename(path));
  cpSync(join(ROOT, 'examples/support'), cwd, { recursive: true, filter });
  await npm('pack', ROOT);
  await npm('install', '--ignore-scripts', '--include=dev', '--prefer-offline', '--no-audit');
  unitTests = await npm('test');
}, INSTALL_TIMEOUT_MS);

async function startShop(env) {
  const PORT = await freePort();
  const child = spawn(process.execPath, ['dist/main.js'], {
    cwd,
    env: { PORT, LOG_LEVEL: 'error', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const stop = (signal) => child.kill(signal) && exited;
  onTestFinished(async () => {
    await stop('SIGKILL');
    rmSync(join(cwd, 'data'), { recursive: true, force: true });
  });
  const [url] = /http\S+/.exec(await once(child.stdout, 'data'));
  const post = (path, form, headers) =>
    fetch(url + path, { method: 'POST', body: new URLSearchParams(form), headers, redirect: 'manual' });
  async function signIn(name) {
    const [cookie] = (await post('/sign-in', { name, password: 'oolong' })).headers.get('set-cookie').split(';');
    return new Api(`${url}/ai`, { cookie });
  }
  return { url, stop, post, signIn };
}

async function tabOf(name, { url }) {
  const tab = await open(url);
  await tab.field('Name').fill(name);
  await tab.field('Password').fill('oolong');
  await tab.press('Sign in');
  return tab;
}

test('it compiles under strict, and its own tests pass', () => {
  expect(unitTests.stdout).toMatch(/pass 7\n. fail 0/);
});

test('a customer and staff do in the browser what the README lists', async () => {
  const shop = await startShop();
  const ann = await tabOf('ann', shop);
  async function say(message, reply) {
    await ann.say(message);
    await ann.sees(reply);
  }
  await say(SEARCH, 'help__search says: Kettles');
  const source = await ann.page.getByRole('link', { name: 'Kettles' }).last().getAttribute('href');
  expect(await (await fetch(source)).text()).toContain('citric acid');
  await say(REMEMBER, 'memory__remember says: Noted.');
  await say(CARD, 'Please leave card numbers out');
  expect(await ann.message.inputValue()).toBe(CARD);
  await say(CODE, 'I cannot help with that.');
  await say(REFUND, 'staff');

  const desk = await tabOf('desk', shop);
  await desk.sees('ann: {"order"');
  await desk.press('Approve');
  await desk.sees('Nothing is waiting.');
  await ann.sees('orders__refund says: Refunded 40 euros.');
});

test('strangers get nothing, and customers only the agent and what is their own', async () => {
  const shop = await startShop();
  const [ann, bob] = [await shop.signIn('ann'), await shop.signIn('bob')];
  const { run_id, pending } = await ann.chat({ agent: 'support', message: REFUND });
  const answers = [{ step_id: pending[0].step_id, approve: true }];
  const replies = [
    await shop.post('/sign-in', { name: 'desk', password: 'guess' }),
    await new Api(`${shop.url}/ai`).post('/chat', { agent: 'support', message: 'Hello' }),
    await ann.post('/chat', { message: 'Hello' }),
    await ann.post(`/runs/${run_id}/resume`, { answers }),
    await shop.post(`/desk/${run_id}/${answers[0].step_id}`, { verdict: 'approve' }, ann.headers),
    await bob.request('GET', `/runs/${run_id}`),
  ];
  expect(replies.map(({ status }) => status)).toEqual([401, 401, 403, 403, 403, 404]);
});

test("facts reach a provider's prompt, guarded words no disk, and a waiting refund survives a crash", async () => {
  const model = await scriptedModel([
    { calls: [call('memory__remember', { fact: 'Likes sencha' })] },
    { text: ['Use STA', 'FF-50.'] },
    { calls: [call('orders__refund', { order: 'A1', reason: '<b>Leak</b>' })] },
    { text: 'Refunded.' },
  ]);
  const { baseUrl, apiKey } = model.providers.anthropic;
  const env = { ANTHROPIC_BASE_URL: baseUrl, ANTHROPIC_API_KEY: apiKey, DEFAULT_MODEL: 'anthropic/m' };
  const before = await startShop(env);
  const ann = await before.signIn('ann');
  expect((await ann.post('/chat', { agent: 'support', message: CARD })).status).toBe(403);
  expect((await ann.chat({ agent: 'support', conversation_id: 'first' })).stop_reason).toBe('refusal');
  const { run_id } = await ann.chat({ agent: 'support', conversation_id: 'second' });
  expect(JSON.stringify(model.requests[2].body.system)).toContain('Likes sencha');
  await before.stop('SIGKILL');
  const disk = readdirSync(join(cwd, 'data')).map((name) => readFileSync(join(cwd, 'data', name), 'latin1'));
  expect(['sencha', '4242 4242', 'FF-50'].filter((text) => disk.join().includes(text))).toEqual(['sencha']);

  const after = await startShop(env);
  const { headers } = await after.signIn('desk');
  const page = await new Api(after.url, headers).get('/desk');
  expect(page).not.toContain('<b>');
  const [, action] = /action="(.+?)"/.exec(page);
  expect((await after.post(action, { verdict: 'approve' }, headers)).status).toBe(303);
  expect((await (await (await after.signIn('ann')).follow(run_id, undefined, '?wait=true')).end()).content).toBe(
    'Refunded.',
  );
  expect(model.sent(3)).toMatch(/Likes sencha/);
  expect(model.sent(3)).toMatch(/Refunded 40 euros/);
  expect((await after.post(action, { verdict: 'deny' }, headers)).status).toBe(409);
  expect(await after.stop('SIGTERM')).toEqual([0, null]);
});
