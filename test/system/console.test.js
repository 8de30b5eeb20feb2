import { copyFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { as, JWT, KEYS, sign } from '../helpers/credentials.js';
import { openStore } from '../helpers/files.js';
import { HOSTS, optionsFor } from '../helpers/hosts.js';
import { node, ownServer } from '../helpers/mcp/index.js';
import { behindShippedNginx } from '../helpers/nginx.js';
import { startReceiver } from '../helpers/receiver.js';
import { call, never, spyTool } from '../helpers/tools.js';
import { byAgent, delegating, named } from '../helpers/trees.js';
import { folder, scriptedModel, serve, world } from '../helpers/world.js';

const open = useBrowser();

const OK = { text: 'ok' };
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const BUSY = { status: 503, headers: { 'retry-after-ms': '1' } };
const roles = { ops: { owners: ['sue'], admin: true } };

/** Sue is the admin, and Ann and Bob are users. */
async function office(script, { env, ...config } = {}) {
  const { api, model } = await world(script, { env: { ...KEYS, ...env }, roles, ...config });
  async function openAt(hash, options) {
    const tab = await open(`${api.url}/console#${hash}`, { locale: 'en-US', ...options });
    await signIn(tab, 'sue');
    await tab.page.getByRole('navigation', { name: 'Screens' }).waitFor();
    return tab;
  }
  return { api, model, ann: as(api, 'ann'), bob: as(api, 'bob'), openAt };
}

const signIn = (tab, owner) => tab.signIn(`key-of-${owner}-000`);
const region = ({ page }, name) => page.getByRole('region', { name, exact: true });
const follow = ({ page }, name) => page.getByRole('link', { name, exact: true }).first().click();
const textsOf = (locator) => expect.poll(() => locator.allTextContents());

/** Waits for a column of a table. */
const column = ({ page }, table, name) =>
  textsOf(page.getByRole('table', { name: table, exact: true }).locator(`td[data-name="${name}"]`));

async function downloaded(tab, button) {
  const [file] = await Promise.all([tab.page.waitForEvent('download'), tab.press(button)]);
  return readFile(await file.path(), 'utf8');
}

test('it asks for a key, tells a user that it is for admins, and forgets an admin who signs out', async () => {
  const { api, ann } = await office([OK]);
  await ann.chat();
  const tab = await open(`${api.url}/console#runs`);
  await tab.sees('This server needs a key');
  await signIn(tab, 'bob');
  await tab.sees('The console is for admins');
  await tab.sees('You are signed in as bob');
  expect(tab.requests.filter((url) => url.includes('/admin/'))).toEqual([]);

  await tab.press('Use another key');
  await Promise.all([tab.page.waitForEvent('load'), signIn(tab, 'sue')]);
  await follow(tab, 'Runs');
  await column(tab, 'Runs', 'Owner').toEqual(['ann']);
  await tab.press('Sign out');
  await tab.page.getByRole('dialog', { name: 'Your key' }).waitFor();
  expect(await tab.page.getByRole('table').count()).toBe(0);
});

test('an admin whose token has expired is shown nothing more, until she gives a new one', async () => {
  const { api } = await world([OK], { env: JWT, roles });
  await api.with({ authorization: `Bearer ${await sign({})}` }).chat();
  const tab = await open(`${api.url}/console#runs`);
  await tab.signIn(await sign({ sub: 'sue' }));
  await column(tab, 'Runs', 'Owner').toEqual(['jo']);
  await tab.swapToken(await sign({ sub: 'sue', exp: 1 }));
  await textsOf(tab.page.getByRole('dialog').getByRole('alert')).toEqual(['The server refused this key.']);
  await column(tab, 'Runs', 'Owner').toEqual([]);
  await tab.page.unrouteAll();
  await tab.signIn(await sign({ sub: 'sue', jti: 'fresh' }));
  await column(tab, 'Runs', 'Owner').toEqual(['jo']);
});

describe('the overview', () => {
  async function withUsage(options) {
    const turn = { ...OK, usage: { prompt: 1000, completion: 500 } };
    const { ann, bob, openAt } = await office([turn, turn, turn, BUSY], {
      env: { PROVIDER_RETRIES: '0' },
      models: { 'chat/m': { price: { input: 1000, output: 2000 } } },
      agents: { desk: {} },
    });
    await ann.chat({ agent: 'desk' });
    await ann.chat();
    await bob.chat();
    await bob.chat({}, 'error');
    return openAt('', options);
  }

  /** The opaque colours on a plot, each of which covers more than a letter does. */
  const colorsOn = (tab, name) =>
    region(tab, name)
      .locator('canvas')
      .evaluate((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        const counts = {};
        for (let at = 0; at < data.length; at += 4) {
          const color = `rgb(${data.slice(at, at + 3).join(', ')})`;
          if (data[at + 3] === 255) counts[color] = (counts[color] ?? 0) + 1;
        }
        return Object.keys(counts).filter((color) => counts[color] > 100);
      });

  test('plots each measure, split and filtered', async () => {
    const tab = await withUsage();
    const headlines = textsOf(tab.page.locator('.measure > header > strong'));
    await headlines.toEqual(['4', '1', expect.stringMatching(/\d m?s$/), '4,500', '0%', '6.00']);
    await expect.poll(() => tab.page.locator('.measure canvas').count()).toBe(6);

    await tab.field('Split by').selectOption('agent');
    await column(tab, 'By agent', 'Agent').toEqual(['No agent', 'desk']);
    await tab.field('Split by').selectOption('model');
    await column(tab, 'By model', 'Tokens').toEqual(['4,500']);
    await tab.field('Split by').selectOption('owner');
    await column(tab, 'By owner', 'Cost').toEqual(['4.00', '2.00']);
    const legend = await tab.page
      .locator('.legend .swatch')
      .evaluateAll((all) => all.map(({ style }) => style.background));
    await expect.poll(() => colorsOn(tab, 'Cost')).toEqual(expect.arrayContaining(legend));
    await region(tab, 'Cost').locator('.u-over').hover();
    await textsOf(tab.page.locator('.tip .name')).toEqual(['ann', 'bob']);

    await follow(tab, 'bob');
    await headlines.toEqual(['2', '1', expect.any(String), '1,500', '0%', '2.00']);
    await follow(tab, 'failures');
    await column(tab, 'Runs', 'Status').toEqual(['Failed']);
  });

  test('has its figures as tables too, and says what is wrong with a period', async () => {
    const tab = await withUsage();
    await tab.field('Period').selectOption('7');
    await tab.field('View').selectOption('tables');
    const days = tab.page.getByRole('table', { name: 'Runs over time' }).locator('td');
    await textsOf(days).toHaveLength(7);
    expect((await days.allTextContents()).reduce((sum, runs) => sum + Number(runs), 0)).toBe(4);

    await tab.field('Period').selectOption('dates');
    await tab.field('From (UTC)').fill('2020-02-02');
    await tab.field('To (UTC)').fill('2020-01-01');
    await tab.sees('must be after from');
    await tab.field('To (UTC)').fill('2020-02-03');
    await tab.sees('No run was counted');
  });
});

describe('the list of runs', () => {
  test('shows new runs by itself, filters them, and stops one', async () => {
    const { ann, bob, openAt } = await office([OK, { ...OK, hold: never() }]);
    const { run_id } = await ann.chat();
    await ann.request('PUT', `/runs/${run_id}/feedback`, { score: -1, comment: 'Too short' });
    const tab = await openAt('runs');
    await column(tab, 'Runs', 'Feedback').toEqual(['BadToo short']);
    const bobs = await bob.open();
    await column(tab, 'Runs', 'Owner').toEqual(['bob', 'ann']);

    await tab.field('Owner').fill('ann');
    await tab.field('Owner').press('Enter');
    await column(tab, 'Runs', 'Owner').toEqual(['ann']);
    await tab.field('Status').selectOption('running');
    await tab.sees('No run fits these filters');
    await tab.page.goBack();
    await expect.poll(() => tab.field('Status').inputValue()).toBe('');
    await follow(tab, 'Clear');

    await tab.press('Stop…');
    expect(await tab.page.getByRole('dialog').innerText()).toContain('bob');
    await tab.press('Stop');
    await column(tab, 'Runs', 'Status').toEqual(['Cancelled', 'Done']);
    expect(await bobs.end()).toMatchObject({ stop_reason: 'cancelled' });
  });

  test('stands still while Live is off', async () => {
    const { ann, bob, openAt } = await office([OK]);
    await ann.chat();
    const tab = await openAt('runs');
    await tab.page.clock.install();
    await tab.page.reload();
    await column(tab, 'Runs', 'Owner').toEqual(['ann']);
    await tab.field('Live').uncheck();
    await tab.page.clock.runFor(1000);
    await tab.page.evaluate(() => {
      const send = fetch;
      window.fetches = 0;
      window.fetch = (...args) => ++window.fetches && send(...args);
    });
    await tab.page.clock.runFor(10_000);
    expect(await tab.page.evaluate(() => window.fetches)).toBe(0);
    await tab.field('Live').check();
    await bob.chat();
    await column(tab, 'Runs', 'Owner').toEqual(['bob', 'ann']);
  });

  test('has pages, and refuses a filter that the server does not know', async () => {
    const { ann, bob, openAt } = await office([OK]);
    await ann.chat();
    await bob.chat();
    const tab = await openAt('runs?limit=1');
    await column(tab, 'Runs', 'Owner').toEqual(['bob']);
    await follow(tab, 'Next page');
    await column(tab, 'Runs', 'Owner').toEqual(['ann']);
    await tab.page.goto(tab.page.url().replace(/#.*/, '#runs?colour=red'));
    await textsOf(tab.page.getByRole('alert')).toEqual([expect.stringContaining('colour')]);
    expect(await tab.page.getByRole('table').count()).toBe(0);
  });

  test('says that it is out of date, and that Stop has failed, while the server is out of reach', async () => {
    const { ann, openAt } = await office([{ ...OK, hold: never() }]);
    await ann.open();
    const tab = await openAt('runs');
    await tab.press('Stop…');
    await tab.page.context().setOffline(true);
    await tab.press('Stop');
    await textsOf(tab.page.getByRole('dialog').getByRole('alert')).toEqual([
      expect.stringContaining('cannot be reached'),
    ]);
    await tab.sees('What is shown may be out of date');
    await tab.page.context().setOffline(false);
    await tab.press('Stop');
    await column(tab, 'Runs', 'Status').toEqual(['Cancelled']);
    expect(await tab.page.getByRole('alert').count()).toBe(0);
  });
});

describe('a run', () => {
  const rowOf = (tab, text) => region(tab, 'Timeline').locator('summary.span').filter({ hasText: text });

  test('is a timeline that grows, whose rows open on what was sent and what came back', async () => {
    const turns = byAgent({
      lead: [{ calls: [delegating('clerk')] }, { calls: [call('pay', { sum: 5 })] }, { text: 'Paid.' }],
      clerk: [{ text: 'It is due.' }],
    });
    const { ann, model, openAt } = await office((request, number) => (number === 0 ? BUSY : turns(request)), {
      agents: named({ lead: { delegates: ['clerk'], tools: ['pay'] }, clerk: {} }),
      tools: [spyTool('pay', { approval: true, visibility: 'name', behave: () => 'Receipt 7' }).tool],
    });
    const { run_id, pending } = await ann.chat({ agent: 'lead', message: 'Pay  **it**' });
    const tab = await openAt(`run?id=${run_id}`);
    const kinds = textsOf(tab.page.locator('.kind'));
    await kinds.toEqual(['Model', 'Retry', 'Model', 'Child', 'Model', 'Wait']);
    await ann.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
    await kinds.toEqual(['Model', 'Retry', 'Model', 'Child', 'Model', 'Wait', 'Tool', 'Model']);
    const starts = await tab.page.locator('.track > i').evaluateAll((bars) => bars.map(({ offsetLeft }) => offsetLeft));
    expect(starts).toEqual(starts.toSorted((a, b) => a - b));
    expect(starts.at(-1)).toBeGreaterThan(starts[0]);

    await rowOf(tab, 'Model').last().click();
    const sent = model.requests.at(-1).body.messages.flatMap(({ content }) => content || []);
    await textsOf(region(tab, 'Sent').locator('.exact')).toEqual(sent);
    await textsOf(region(tab, 'Came back').locator('.exact')).toEqual(['Paid.']);
    expect(JSON.parse(await downloaded(tab, 'Download as JSON'))).toMatchObject({ run_id, n: 3, system: sent[0] });
    await rowOf(tab, 'Model').last().click();

    await rowOf(tab, 'Tool').click();
    await textsOf(tab.page.locator('.details pre')).toEqual(['{\n  "sum": 5\n}', 'Receipt 7']);
    await rowOf(tab, 'Tool').click();

    await rowOf(tab, 'agents.clerk').click();
    await tab.page.locator('li li summary').click();
    await textsOf(tab.page.locator('li li .exact')).toEqual([
      expect.stringMatching(/^clerk/),
      'Task for clerk',
      'It is due.',
    ]);
  });

  test("shows a model call's images when asked to", async () => {
    const { ann, openAt } = await office([OK]);
    const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${PIXEL}` } };
    const { run_id } = await ann.chat({ messages: [{ role: 'user', content: [image] }] });
    const tab = await openAt(`run?id=${run_id}`);
    await rowOf(tab, 'Model').click();
    await textsOf(region(tab, 'Sent').locator('.notice')).toEqual(['An image']);
    await tab.press('Show the images');
    const picture = region(tab, 'Sent').getByAltText('Attached');
    await expect.poll(() => picture.evaluate(({ naturalWidth }) => naturalWidth)).toBe(1);
  });

  test('of an earlier release says what its record lacks', async () => {
    const path = join(folder(), 'db');
    await copyFile(new URL('../stores/format-6.db', import.meta.url), path);
    const { api } = await world([OK], { env: { DATABASE_URL: `sqlite:${path}`, RUN_RETENTION_MS: '0' } });
    const { events } = JSON.parse(await readFile(new URL('../stores/format-6.json', import.meta.url)));
    const tab = await open(`${api.url}/console#run?id=${events.at(-1).data.run_id}`);
    await rowOf(tab, 'Model').first().click();
    await textsOf(region(tab, 'What this record lacks').locator('li')).toEqual([
      expect.stringMatching(/^An earlier release/),
    ]);
  });

  test('says why it failed, or that it is not there', async () => {
    const { ann, openAt } = await office([BUSY], { env: { PROVIDER_RETRIES: '0' } });
    await ann.chat({}, 'error');
    const tab = await openAt('runs');
    await tab.page.locator('a.id').click();
    await tab.sees('provider_unavailable');
    await textsOf(tab.page.locator('.span.failed .caption small')).toEqual(['Provider unavailable']);
    await tab.page.goto(tab.page.url().replace(/id=.*/, 'id=missing'));
    await textsOf(tab.page.getByRole('alert')).toEqual([expect.stringContaining('no run')]);
    expect(await region(tab, 'Timeline').count()).toBe(0);
    for (const hash of ['#run?id=..', '#run?id=.', '#constructor']) {
      await follow(tab, 'Runs');
      await column(tab, 'Runs', 'Owner').toEqual(['ann']);
      await tab.page.goto(tab.page.url().replace(/#.*/, hash));
      await tab.sees('The console has nothing at this address');
    }
  });
});

test('of the waiting approvals, an admin answers those of her role, and can only stop the others', async () => {
  const [pay, refund] = [spyTool('pay', { approval: true }), spyTool('refund', { approval: { role: 'ops' } })];
  const { ann, bob, openAt } = await office([{ calls: [call('pay')] }, { calls: [call('refund', { sum: 2 })] }, OK], {
    tools: [pay.tool, refund.tool],
  });
  const tab = await openAt('approvals');
  await tab.sees('No call waits for approval');
  const anns = await ann.chat();
  await bob.chat();
  await textsOf(tab.page.locator('.waiting > header')).toEqual(['pay', 'refund']);
  expect(await region(tab, 'Tool call pay').innerText()).toContain('Only its owner can answer');

  await tab.press('Approve');
  await expect.poll(() => refund.calls).toMatchObject([{ args: { sum: 2 }, context: { owner: 'bob' } }]);
  await tab.press('Stop…');
  await tab.press('Stop');
  await tab.sees('No call waits for approval');
  expect([(await ann.get(`/runs/${anns.run_id}`)).status, pay.calls]).toEqual(['cancelled', []]);
});

test('a call that has stopped waiting keeps its place, and an answer to it is said to be late', async () => {
  const refund = spyTool('refund', { approval: { role: 'ops' } });
  const { ann, bob, openAt } = await office([{ calls: [call('refund')] }], { tools: [refund.tool] });
  const [first, second] = [await ann.chat(), await bob.chat()];
  const tab = await openAt('approvals');
  const endings = textsOf(tab.page.locator('.waiting [role=status]'));
  await textsOf(tab.button('Approve')).toHaveLength(2);
  await ann.post(`/runs/${first.run_id}/cancel`);
  await endings.toEqual([expect.stringMatching(/^It no longer waits/)]);
  await textsOf(tab.page.locator('.waiting a.name')).toEqual(['ann', 'bob']);

  await tab.page.route(/admin\/approvals/, (route) => route.abort());
  await tab.sees('What is shown may be out of date');
  await bob.post(`/runs/${second.run_id}/cancel`);
  await tab.press('Approve');
  await endings.toEqual([expect.any(String), expect.stringMatching(/^Your answer came too late/)]);
  expect(refund.calls).toEqual([]);
});

test('runs that cannot be read, or have not been counted yet, are said to be missing', async () => {
  const { env, database } = await openStore();
  const tools = [spyTool('pay', { approval: true }).tool];
  const { api, model } = await world([{ calls: [call('pay')] }], { env, tools });
  const { run_id } = await api.chat();
  await api.close();
  await database.run(`UPDATE log SET entries = replace(entries, '"format":', '"format":99') WHERE position = 0`);
  await database.run('UPDATE runs SET listing = NULL');
  const tab = await open(`${(await serve(model, { env, tools })).url}/console#health`);
  const visit = async (screen) => {
    await follow(tab, screen);
    await textsOf(tab.page.locator('h1')).toEqual([screen]);
  };
  for (const screen of ['Approvals', 'Runs']) {
    await visit(screen);
    await textsOf(tab.page.locator('.banner.bad code')).toEqual([run_id]);
  }

  // A real backfill of so few runs is over before the first answer.
  await tab.page.route(/admin\/(overview|usage|runs)/, async (route) => {
    const json = { ...(await (await fetch(route.request().url())).json()), backfilling: true };
    await route.fulfill({ json });
  });
  for (const screen of ['Overview', 'Runs', 'Owners']) {
    await visit(screen);
    await tab.sees('still reading the runs of an earlier release');
  }
  await tab.page.unrouteAll({ behavior: 'wait' });
});

test('health has the providers, the tool sources and the webhooks that fail', async () => {
  const receiver = await startReceiver(() => 410);
  const { ann, openAt } = await office([BUSY], {
    env: { PROVIDER_RETRIES: '0' },
    mcpServers: { good: ownServer(), bad: node('-e', '') },
    webhooks: [{ ...receiver.config, name: 'billing' }],
  });
  const tab = await openAt('health');
  await tab.sees('No webhook is failing');
  await ann.chat({ tools: [] }, 'error');
  await column(tab, 'Providers', 'Status').toEqual(expect.arrayContaining(['Failing', 'Unused']));
  await column(tab, 'Tool sources', 'Status').toEqual(['Up', 'Down']);
  await column(tab, 'Failing webhooks', 'Status').toEqual(['Given up']);
  await column(tab, 'Failing webhooks', 'Error').toEqual([expect.stringContaining('410')]);
  await tab.page.locator('a.id').click();
  await region(tab, 'Timeline').waitFor();
});

test('health says once that the server is down, and keeps what it showed', async () => {
  const { api, openAt } = await office([OK]);
  const tab = await openAt('health');
  await tab.sees('No webhook is failing');
  await tab.sees('Unused');
  await api.close();
  // By its second failure, the page has shown the first of each read.
  for (const _ of [1, 2]) await tab.page.waitForEvent('requestfailed', (sent) => sent.url().includes('/admin/health'));
  await textsOf(tab.page.getByRole('alert')).toEqual([expect.stringContaining('may be out of date')]);
  await tab.sees('No webhook is failing');
});

test('an owner is exported, and erased once their name is typed', async () => {
  const { ann, bob, openAt } = await office([OK]);
  await ann.chat({ conversation_id: 'c', message: 'My secret' });
  await bob.chat();
  const tab = await openAt('owners');
  await column(tab, 'Owners', 'Owner').toEqual(['ann', 'bob']);
  await follow(tab, 'ann');
  await column(tab, 'Usage', 'Runs').toEqual(['1']);

  const lines = (await downloaded(tab, 'Export'))
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual({ type: 'message', data: expect.objectContaining({ content: 'My secret' }) });
  expect(lines.at(-1)).toEqual({ type: 'end', data: { lines: lines.length } });
  await tab.page.route(/export/, (route) => route.fulfill({ body: `${JSON.stringify(lines[0])}\n` }));
  await tab.press('Export');
  await tab.sees('Nothing was saved. The export was cut off');

  await tab.press('Erase…');
  await tab.field('Type the name to confirm').fill('bob');
  await tab.press('Erase for good');
  await tab.sees("That is not this owner's name");
  expect((await ann.get('/runs')).data).toHaveLength(1);
  await tab.field('Type the name to confirm').fill('ann');
  await tab.press('Erase for good');
  await tab.sees('This owner has been erased');
  await tab.sees('No usage is recorded');
  expect([(await ann.get('/runs')).data.length, (await bob.get('/runs')).data.length]).toEqual([0, 1]);
});

test('on every screen of a phone, what others wrote stays text, and nothing is wider than the screen', async () => {
  const markup = `<img src=x onerror=alert(1)>&amp;#?/${'w'.repeat(80)}`;
  const { api } = await world(
    [{ calls: [call('echo', { markup })] }, { text: markup }, { calls: [call('pay', { markup })] }],
    {
      authenticate: ({ headers }) => (headers['x-user'] ? { owner: markup } : { owner: 'sue' }),
      roles,
      tools: [spyTool('echo', { behave: () => markup }).tool, spyTool('pay', { approval: true }).tool],
    },
  );
  const user = api.with({ 'x-user': 'yes' });
  const { run_id } = await user.chat({ message: markup, metadata: { markup } });
  await user.request('PUT', `/runs/${run_id}/feedback`, { score: 1, comment: markup });
  await user.chat();

  const tab = await open(`${api.url}/console`, { viewport: { width: 360, height: 740 } });
  const owner = new URLSearchParams({ owner: markup });
  for (const hash of [
    'overview?split_by=owner',
    'runs',
    `run?id=${run_id}`,
    'approvals',
    'owners',
    `owners?${owner}`,
    'health',
  ]) {
    await tab.page.goto('about:blank');
    await tab.page.goto(`${api.url}/console#${hash}`);
    await tab.sees(hash === 'health' ? 'Unused' : markup);
    for (const row of await tab.page.locator('summary.span').all()) await row.click();
    await textsOf(tab.page.locator('main [role=status]')).toEqual([]);
    expect(await tab.page.locator('main img').count(), hash).toBe(0);
    expect.soft(await tab.page.evaluate(() => document.documentElement.scrollWidth), hash).toBe(360);
  }
}, 180_000);

test('the keyboard alone leads from the overview to what a model was sent, and the theme can be switched', async () => {
  const { ann, openAt } = await office([OK]);
  await ann.chat({ message: 'By keyboard' });
  const tab = await openAt('overview', { colorScheme: 'dark' });
  async function enter(target, key = 'Tab') {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(30);
      await tab.page.keyboard.press(key);
    }
    await tab.page.keyboard.press('Enter');
  }
  await tab.page.locator('h1:focus').waitFor();
  await enter(tab.page.getByRole('link', { name: 'Runs', exact: true }), 'Shift+Tab');
  await enter(tab.page.locator('a.id'));
  await enter(tab.page.locator('summary.span'));
  await textsOf(region(tab, 'Sent').locator('.message-user .exact')).toEqual(['By keyboard']);

  const redOfBackground = () =>
    tab.page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  expect(await redOfBackground()).toBeLessThan(50);
  await enter(tab.button('Switch light and dark'), 'Shift+Tab');
  await expect.poll(redOfBackground).toBeGreaterThan(200);
});

test.each([
  ['Fastify', 'console'],
  ['Express 5', 'console/'],
])("in %s, it works at /ai/%s, with the host's cookie", async (host, path) => {
  const { origin } = await HOSTS[host](optionsFor(await scriptedModel([OK]), { roles }));
  const body = JSON.stringify({ message: 'Hi', stream: false });
  await fetch(`${origin}/ai/chat`, {
    method: 'POST',
    headers: { cookie: 'user=ann', 'content-type': 'application/json' },
    body,
  });
  const tab = await open(`${origin}/ai/${path}#runs`);
  await tab.sees('You are not signed in');
  await tab.page.context().addCookies([{ name: 'user', value: 'sue', url: origin }]);
  await tab.press('Try again');
  await column(tab, 'Runs', 'Owner').toEqual(['ann']);
  await follow(tab, 'Overview');
  await region(tab, 'Runs').locator('canvas').waitFor();
  await follow(tab, 'Chat');
  await tab.message.waitFor();
  expect(tab.requests.filter((url) => !url.startsWith(`${origin}/ai/`))).toEqual([]);
});

test('it works under the path prefix of the shipped nginx config', async () => {
  const { api } = await world([OK]);
  await api.chat({ message: 'Through nginx' });
  const { url } = await behindShippedNginx(api);
  const tab = await open(`${url}/console/`, { ignoreHTTPSErrors: true });
  await region(tab, 'Runs').locator('canvas').waitFor();
  await follow(tab, 'Runs');
  await tab.page.locator('a.id').click();
  await tab.sees('Through nginx');
  expect(tab.requests.filter((each) => !each.startsWith(`${url}/`))).toEqual([]);
});
