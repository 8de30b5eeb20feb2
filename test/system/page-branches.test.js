import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const read = (model) => model.requests.at(-1).body.messages.map(({ content }) => content);
const echo = ({ body }) => ({ text: `On ${body.messages.at(-1).content}` });

async function edit(tab, text) {
  await tab.press('Edit message');
  await tab.field('Edited message').fill(text);
  await tab.press('Send edit');
}

/** "cats" has been edited to "dogs", and "cats" is on screen again. */
async function catsAndDogs() {
  const { api, model } = await world(echo, { env: { PROVIDER_RETRIES: '0' } });
  const tab = await open(api.url);
  await tab.say('cats');
  await tab.shows('On cats');
  await edit(tab, 'dogs');
  await tab.shows('On dogs');
  await tab.press('Previous question');
  await tab.shows('On cats');
  return { api, model, tab };
}

test('after a regenerate that fails, the model gets what is on screen, and arrows keep questions and answers apart', async () => {
  const { model, tab } = await catsAndDogs();
  const arrows = (...counts) => expect.poll(() => tab.texts('.versions')).toEqual(counts);
  model.script = [{ status: 429 }];
  await tab.press('Regenerate');
  await tab.sees('The run failed.');
  await tab.page.reload();
  await tab.sees('The run failed.');
  await arrows('1 / 2', '2 / 2');

  model.script = echo;
  await tab.say('more');
  await tab.shows('On more');
  expect(read(model).join(' ')).toMatch(/^cats\s+more$/);
  await tab.page.reload();
  await tab.sees('This message has no answer on this branch.');
  await tab.shows('On more');
  expect(await tab.texts('.bubble')).toEqual(['cats', 'more']);
  await arrows('1 / 2', '2 / 2');
  await tab.press('Previous answer');
  await tab.shows('On cats');
  await tab.press('Next answer');
  await tab.shows('On more');
});

test('later turns that a stopped regenerate has hidden are not read by the model, and can be gone back to', async () => {
  const { api, model } = await world(echo);
  for (const message of ['one', 'two']) await api.chat({ conversation_id: 'c', message });
  const tab = await open(`${api.url}/#c=c`);
  model.script = [{ end: 'hang' }];
  await tab.button('Regenerate').first().click();
  await expect.poll(() => model.requests).toHaveLength(3);
  await tab.press('Stop');
  await tab.sees('Stopped.');
  model.script = echo;
  await tab.say('three');
  await tab.sees('On ');
  expect(read(model).join(' ')).toMatch(/^one\s+three$/);
  await tab.press('Previous answer');
  await tab.shows('On one', 'On two');
});

test('a reload keeps the version on screen, and the draft goes to it', async () => {
  const { model, tab } = await catsAndDogs();
  await tab.message.fill('more');
  await tab.page.reload();
  await tab.shows('On cats');
  await tab.press('Send');
  await tab.shows('On cats', 'On more');
  expect(read(model)).toEqual(['cats', 'On cats', 'more']);
});

test('an open edit box stays with its branch', async () => {
  const { api } = await world(echo);
  const { user_message_id } = await api.chat({ conversation_id: 'c', message: 'one' });
  await api.chat({ conversation_id: 'c', message: 'two' });
  await api.chat({ conversation_id: 'c', messages: [], parent_message_id: user_message_id });
  await api.chat({ conversation_id: 'c', message: 'three' });
  const tab = await open(`${api.url}/#c=c`);
  await tab.shows('On one', 'On three');
  await tab.press('Edit message');
  await tab.field('Edited message').fill('three, edited');
  await tab.press('Previous answer');
  await tab.shows('On one', 'On two');
  expect(await tab.field('Edited message').count()).toBe(0);
  await tab.press('Next answer');
  expect(await tab.field('Edited message').inputValue()).toBe('three, edited');
});

test('a tab that is out of date sends onto what it shows, and catches up when it is looked at', async () => {
  const { api, model } = await world(echo);
  await api.chat({ conversation_id: 'c', message: 'one' });
  const tab = await open(`${api.url}/#c=c`);
  await tab.shows('On one');
  await api.chat({ conversation_id: 'c', message: 'unseen' });
  await tab.say('two');
  await tab.shows('On one', 'On two');
  expect(read(model)).toEqual(['one', 'On one', 'two']);
  await tab.sees('2 / 2');

  await api.chat({ conversation_id: 'c', message: 'three' });
  await tab.page.evaluate(() => dispatchEvent(new Event('focus')));
  await tab.shows('On one', 'On two', 'On three');
});

test('a tab that meets an answer from elsewhere shows it, and keeps the message', async () => {
  const { api, model } = await world(echo);
  await api.chat({ conversation_id: 'c', message: 'one' });
  const tab = await open(`${api.url}/#c=c`);
  await tab.shows('On one');
  model.script = [{ text: 'Elsewhere', end: 'hang' }];
  await api.post('/chat', { conversation_id: 'c', message: 'other', parent_message_id: 'root', background: true });
  await tab.say('two');
  await tab.sees('Nothing was sent, because this conversation is busy');
  await tab.shows('Elsewhere');
  expect(await tab.message.inputValue()).toBe('two');
});

test.each([
  ['a message', (tab) => tab.say('two'), 'two'],
  ['an edit of its first message', (tab) => edit(tab, 'two'), ''],
  ['a regenerate', (tab) => tab.press('Regenerate'), ''],
])('%s does not bring back a conversation that was deleted elsewhere', async (_, act, draft) => {
  const { api, model } = await world(echo);
  await api.chat({ conversation_id: 'c', message: 'one' });
  const tab = await open(`${api.url}/#c=c`);
  await tab.shows('On one');
  await api.request('DELETE', '/conversations/c');
  await act(tab);
  await tab.sees('Nothing was sent, because that conversation has been deleted.');
  await tab.shows();
  expect(await tab.message.inputValue()).toBe(draft);
  expect([(await api.get('/conversations')).data, model.requests.length]).toEqual([[], 1]);
});

test('a branch that leaves a run in its middle shows only that much of it', async () => {
  const script = [{ text: 'Looking', calls: [call('look')] }, { text: 'Left out' }, { text: 'Instead' }];
  const { api } = await world(script, { tools: [spyTool('look').tool] });
  await api.chat({ conversation_id: 'c' });
  const [, , result] = (await api.get('/conversations/c/messages')).data;
  await api.chat({ conversation_id: 'c', message: 'Wait', parent_message_id: result.id });
  const tab = await open(`${api.url}/#c=c`);
  await tab.shows('Looking', 'Instead');
  expect(await tab.texts('.tool strong')).toEqual(['look']);
});

test('each conversation has a draft of its own', async () => {
  const { api } = await world(echo);
  await api.chat({ conversation_id: 'c', message: 'one' });
  const tab = await open(`${api.url}/#c=c`);
  const holds = (text) => expect.poll(() => tab.message.inputValue()).toBe(text);
  await tab.shows('On one');
  await tab.message.fill('For one');
  await tab.press('New chat');
  await holds('');
  await tab.message.fill('For the new chat');
  await tab.page.getByRole('link', { name: 'one' }).click();
  await holds('For one');
  await tab.page.reload();
  await tab.press('New chat');
  await holds('For the new chat');
});

test('messages are queued behind an answer, outlast a reload, and can be taken out', async () => {
  const mayEnd = gate();
  const { api, model } = await world((request) => ({ ...echo(request), hold: mayEnd.opened }));
  const tab = await open(api.url);
  const queued = (...texts) => expect.poll(() => tab.texts('.waiting .bubble')).toEqual(texts);
  await tab.say('one');
  await tab.shows('On one');
  for (const [at, text] of ['two', 'not this', 'three'].entries()) {
    await tab.message.fill(text);
    await (at === 0 ? tab.message.press('Enter') : tab.press('Queue'));
    await expect.poll(() => tab.message.inputValue()).toBe('');
  }
  await tab.page.reload();
  await queued('two', 'not this', 'three');
  await tab.button('Remove').nth(1).click();
  await queued('two', 'three');
  mayEnd.open();
  await tab.shows('On one', 'On two', 'On three');
  await queued();
  expect(read(model)).toEqual(['one', 'On one', 'two', 'On two', 'three']);
});

test('a message steers the answer that is being written, and says so if the model never read it', async () => {
  const mayEnd = gate();
  const { api, model } = await world([
    { text: 'In dollars', hold: mayEnd.opened },
    { text: 'In euros', end: 'hang' },
  ]);
  const tab = await open(api.url);
  const steer = async (text) => {
    await tab.message.fill(text);
    await tab.press('Steer');
    await tab.sees('The model reads this next.');
  };
  await tab.say('Price?');
  await tab.shows('In dollars');
  await steer('Euros, please');
  mayEnd.open();
  await tab.shows('In dollars', 'In euros');
  expect(await tab.texts('.bubble')).toEqual(['Price?', 'Euros, please']);
  expect(read(model)).toEqual(['Price?', 'In dollars', 'Euros, please']);

  await steer('Or yen');
  await tab.press('Stop');
  await tab.sees('Stopped.');
  model.script = [{ text: 'Over' }];
  await tab.say('Thanks');
  await tab.sees('Over');
  expect(await tab.texts('.bubble')).toEqual(['Price?', 'Euros, please', 'Or yen', 'Thanks']);
  expect(await tab.texts('.waiting .bubble')).toEqual(model.sent(-1).includes('Or yen') ? [] : ['Or yen']);
});

test('nothing is queued behind a regenerate that may still come to nothing', async () => {
  const { model, tab } = await catsAndDogs();
  model.script = [{ end: 'hang' }];
  await tab.press('Regenerate');
  await tab.shows();
  await tab.message.fill('more');
  await tab.press('Queue');
  await tab.sees('A message can be queued once this answer has begun.');
  expect(await tab.message.inputValue()).toBe('more');
});
