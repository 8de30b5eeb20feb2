import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scriptedModel, type Turn, testEngine } from 'stepstream/testing';
import { assistantOf } from './assistant.ts';
import { Shop } from './shop.ts';

async function assistant(turns: Turn[]) {
  const shop = new Shop();
  const model = scriptedModel(turns);
  const engine = await testEngine({ ...assistantOf(shop, 'https://shop.example'), model });
  const ask = async (message: string, owner = 'ann') =>
    (await engine.chat({ agent: 'support', message }, { owner })).result();
  return { shop, model, engine, ask };
}

const calling = (name: string, args: object): Turn => ({ calls: [{ name, arguments: args }] });

test('an answer has its sources', async () => {
  const { ask } = await assistant([calling('help.search', { query: 'descale' }), { text: 'Once a month.' }]);
  const { sources } = await ask('How do I look after my kettle?');
  assert.deepEqual(sources, [{ title: 'Kettles', url: 'https://shop.example/help/kettles' }]);
});

test('a fact is known in later conversations, to that customer alone', async () => {
  const noting = calling('memory.remember', { fact: 'Likes sencha' });
  const { ask, model } = await assistant([noting, { text: 'Noted.' }, { text: 'Hello.' }, { text: 'Hello.' }]);
  await ask('I like sencha');
  await ask('Hello');
  await ask('Hello', 'bob');
  assert.match(model.requests[2]?.system ?? '', /Likes sencha/);
  assert.doesNotMatch(model.requests[3]?.system ?? '', /sencha/);
});

test('a customer can have it forgotten', async () => {
  const { ask, shop } = await assistant([calling('memory.forget', {}), { text: 'Done.' }]);
  shop.facts.set('ann', ['Likes sencha']);
  await ask('Forget me');
  assert.equal(shop.facts.size, 0);
});

test('a card number never reaches the model', async () => {
  const { ask, model } = await assistant([]);
  await assert.rejects(ask('My card is 4242 4242 4242 4242'), { code: 'input_denied' });
  assert.equal(model.requests.length, 0);
});

test('a staff code never reaches the customer', async () => {
  const { ask } = await assistant([{ thinking: 'The code is STAFF-50.', text: 'Let me see.' }]);
  const done = await ask('Is there a discount?');
  assert.equal(done.stop_reason, 'refusal');
  assert.doesNotMatch(JSON.stringify(done), /STAFF/);
});

test('an answer that promises something is written again', async () => {
  const { ask } = await assistant([{ text: 'I guarantee it comes today.' }, { text: 'It should come soon.' }]);
  assert.equal((await ask('When does it come?')).content, 'It should come soon.');
});

test('only staff can approve a refund', async () => {
  const refunding = calling('orders.refund', { order: 'A1', reason: 'It leaks' });
  const { ask, engine, shop } = await assistant([refunding, { text: 'Refunded.' }]);
  const { run_id, pending = [] } = await ask('My kettle leaks');
  const answers = pending.map(({ step_id }) => ({ step_id, approve: true }));

  await assert.rejects(engine.resume(run_id, { answers }, { owner: 'ann' }), { code: 'forbidden' });
  assert.equal(shop.orders[0]?.refund, undefined);

  await (await engine.resume(run_id, { answers }, { owner: 'desk', roles: ['staff'] })).result();
  assert.ok(shop.orders[0]?.refund);
});
