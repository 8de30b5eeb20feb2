import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const offered = ({ body }) => body.tools.map((tool) => tool.name ?? tool.function.name);

/** A user who has chosen a model, and switched the calculator off. */
async function withChoices() {
  const { api, model } = await world([{ text: 'Over' }]);
  const tab = await open(api.url);
  await tab.field('Model').selectOption('anthropic/m');
  await tab.press('Tools 2');
  await tab.page.getByRole('checkbox', { name: 'calculator' }).uncheck();
  await tab.press('Close');
  const sent = () => model.requests.map((request) => [request.dialect, offered(request)]);
  return { api, tab, sent };
}

test.each(['tools', 'models', 'agents'])('while /%s fails nothing is sent, and no choice is lost', async (list) => {
  const { api, tab, sent } = await withChoices();
  await tab.page.route(`${api.url}/${list}`, (route) => route.fulfill({ status: 500 }));
  await tab.page.reload();
  await tab.button('Try again').waitFor();
  await tab.say('Hello');
  await tab.sees('Nothing was sent, because the models, agents and tools cannot be listed.');
  expect(sent()).toEqual([]);

  await tab.page.unrouteAll();
  await tab.press('Send');
  await tab.shows('Over');
  expect(sent()).toEqual([['anthropic', ['current_time']]]);
});

test('a message waits for a slow list of tools, and can be stopped meanwhile', async () => {
  const { api, tab, sent } = await withChoices();
  const mayList = gate();
  await tab.page.route(`${api.url}/tools`, (route) => mayList.opened.then(() => route.continue()));
  await tab.page.reload();
  await tab.say('Not this');
  await tab.press('Stop');
  await tab.button('Send').waitFor();
  await tab.say('Hello');
  await tab.button('Stop').waitFor();
  mayList.open();
  await tab.shows('Over');
  expect(await tab.texts('.bubble')).toEqual(['Hello']);
  expect(sent()).toEqual([['anthropic', ['current_time']]]);
});

test('a reopened conversation has its agent and variables, whatever has been chosen since', async () => {
  const agents = { desk: { system: 'Help {{name}}.', tools: ['calculator'] } };
  const { api, model } = await world([{ text: 'One' }, { text: 'Two' }], { agents });
  const tab = await open(api.url);
  await tab.field('Agent').selectOption('desk');
  await tab.field('name').fill('Ann');
  await tab.say('Hello');
  await tab.shows('One');
  const address = tab.page.url();
  await tab.press('New chat');
  await tab.shows();
  await tab.field('name').fill('Bob');
  await tab.field('Agent').selectOption('');

  const reopened = await tab.another(address);
  await reopened.shows('One');
  await reopened.say('Again');
  await reopened.shows('One', 'Two');
  expect(await reopened.field('Agent').inputValue()).toBe('desk');
  expect(model.sent(1)).toContain('Help Ann.');
  expect(offered(model.requests[1])).toEqual(['calculator']);
});

test("the controls show an agent's step mode and thinking, and can turn them off", async () => {
  const agents = { careful: { step_mode: true, thinking: 'high' } };
  const script = ({ body }) => (body.messages.at(-1).role === 'user' ? { calls: [call('look')] } : { text: 'Over' });
  const { api } = await world(script, { agents, tools: [spyTool('look').tool] });
  const tab = await open(api.url);
  const thinking = tab.page.getByRole('combobox', { name: 'Thinking' });
  await tab.field('Agent').selectOption('careful');
  await expect.poll(() => tab.button('Step mode').getAttribute('aria-pressed')).toBe('true');
  await tab.say('Go');
  await tab.press('Next step');
  await tab.shows('Over');

  await tab.press('Step mode');
  await tab.press('Tools 3');
  expect(await thinking.inputValue()).toBe('high');
  await thinking.selectOption('Off');
  await tab.press('Close');
  const posted = tab.page.waitForRequest(`${api.url}/chat`);
  await tab.say('Again');
  expect((await posted).postDataJSON()).toMatchObject({ step_mode: false, thinking: false });
  await tab.shows('Over', 'Over');
});

test('on a phone, six variables are folded away, and every button is inside the message box', async () => {
  const names = ['name', 'plan', 'city', 'language', 'order', 'currency'];
  const agents = { desk: { system: names.map((name) => `{{${name}}}`).join(' ') } };
  const { api } = await world([{ text: 'Half', end: 'hang' }], { agents });
  const tab = await open(api.url, { viewport: { width: 320, height: 640 }, hasTouch: true, isMobile: true });
  await tab.field('Agent').selectOption('desk');
  await tab.press('Variables 0/6');
  for (const name of names) await tab.field(name).fill('x');
  await tab.press('Variables 6/6');
  await tab.say('Hello');
  await tab.shows('Half');
  expect((await tab.page.locator('.bar').boundingBox()).height).toBeLessThan(640 / 6);

  const stickingOut = () =>
    tab.page.locator('.composer').evaluate((box) => {
      const { right } = box.getBoundingClientRect();
      return [...box.querySelectorAll('button')].filter((each) => each.getBoundingClientRect().right > right).length;
    });
  expect(await stickingOut()).toBe(0);
  await tab.message.fill('More');
  await tab.button('Steer').waitFor();
  expect(await stickingOut()).toBe(0);
});
