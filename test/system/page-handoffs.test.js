import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

test('the picker follows a handoff in that conversation alone', async () => {
  const agents = { triage: { handoffs: ['billing'] }, billing: { system: 'BILLING' } };
  const script = [{ calls: [call('handoff__billing')] }, { text: 'First answer' }, { text: 'Second answer' }];
  const { api, model } = await world(script, { agents });
  const tab = await open(api.url);
  const showsAgent = (name) => expect.poll(() => tab.field('Agent').inputValue(), { timeout: 20_000 }).toBe(name);
  await tab.field('Agent').selectOption('triage');
  await tab.say('Hello');
  await showsAgent('billing');
  await tab.page.reload();
  await showsAgent('billing');
  await tab.say('Again');
  await tab.sees('Second answer');
  expect(model.sent(2)).toContain('BILLING');
  await tab.page.goto(api.url);
  await showsAgent('triage');
});
