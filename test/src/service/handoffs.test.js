import * as ai from 'ai';
import { expect, test } from 'vitest';
import { openStore } from '../../helpers/files.js';
import { browse, finish } from '../../helpers/mcp/oauth.js';
import { endOf, outcomesOf, signInWorld } from '../../helpers/mcp/sign-in-world.js';
import { clientOf, locate, outputFor } from '../../helpers/responses.js';
import { until, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { uiChat } from '../../helpers/ui-chat.js';
import { folder, MODELS, scriptedModel, serve, world } from '../../helpers/world.js';

const to = (agent) => call(`handoff__${agent}`);
const HAND_OFF = [{ calls: [to('billing')] }, { text: 'Paid.' }];
const LOCATE = { type: 'function', function: { name: 'locate' } };

const desk = ({ triage, billing, ...config } = {}) => ({
  tools: [spyTool('look').tool, spyTool('book', { approval: true }).tool, spyTool('refund').tool],
  agents: {
    triage: { system: 'TRIAGE', tools: ['look', 'book'], handoffs: ['billing', 'sales'], ...triage },
    billing: { system: 'BILLING', description: 'Invoices', tools: ['refund'], ...billing },
    sales: { system: 'SALES', tools: [] },
  },
  ...config,
});

const toolsIn = (model, n) => model.requests.at(n).body.tools?.map((tool) => tool.function.name) ?? [];
const stepsOf = async (api, { run_id }) => (await api.get(`/runs/${run_id}`)).steps;
const resultsOf = async (api, done) => visible(await stepsOf(api, done), 'tool_result');
const approve = ({ pending }) => ({ answers: pending.map(({ step_id }) => ({ step_id, approve: true })) });

test("the run goes on with the new agent's prompt, model, tools and hooks", async () => {
  const seen = [];
  const hooks = { beforeModelCall: ({ agent }) => void seen.push(agent) };
  const billing = { system: 'BILLING {{plan}}', model: 'chat/other', temperature: 0, hooks };
  const { model, api } = await world(
    [HAND_OFF[0], { calls: [call('refund'), call('look')] }, HAND_OFF[1]],
    desk({ billing }),
  );
  const done = await api.chat({
    agent: 'triage',
    context: { plan: 'gold' },
    temperature: 1,
    seed: 7,
    tools: ['look', LOCATE],
  });
  expect(done).toMatchObject({ agent: 'billing', model: 'chat/other', content: 'Paid.' });
  expect(toolsIn(model, 0)).toEqual(['handoff__billing', 'handoff__sales', 'locate', 'look']);
  expect(model.sent(0)).toContain('Invoices');
  expect(toolsIn(model, 1)).toEqual(['locate', 'refund']);
  expect(model.requests[1].body).toMatchObject({ temperature: 0, seed: 7 });
  expect(model.requests[1].body.messages[0].content).toBe('BILLING gold');
  expect(seen).toEqual(['billing', 'billing']);
  const results = await resultsOf(api, done);
  expect(Object.fromEntries(results.map(({ name, code }) => [name, code ?? 'ok']))).toEqual({
    'handoff.billing': 'ok',
    refund: 'ok',
    look: 'unknown_tool',
  });
  expect(visible(await stepsOf(api, done), 'notice')).toMatchObject([{ code: 'handed_off' }]);
  expect((await api.get('/runs')).data).toMatchObject([{ agent: 'billing' }]);
  expect(await api.get('/metrics')).toContain('tool="handoff.billing"');
});

test("other calls finish under the first agent's rules, and the first handoff wins", async () => {
  const asked = [];
  const config = desk({ hooks: { afterToolCall: ({ name, agent }) => void asked.push(`${name} ${agent}`) } });
  const { api } = await world(
    [{ calls: [to('billing'), call('book'), to('sales'), call('look')] }, HAND_OFF[1]],
    config,
  );
  const paused = await api.chat({ agent: 'triage' });
  expect(paused).toMatchObject({ stop_reason: 'paused', agent: 'triage' });
  const done = await api.resume(paused.run_id, approve(paused));
  expect(done.agent).toBe('billing');
  expect(asked).toEqual(['look triage', 'book triage']);
  const results = done.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  expect(results).toEqual([
    expect.stringContaining('now with'),
    'book got {}',
    expect.stringContaining('may be tried later'),
    'look got {}',
  ]);
});

test.each([
  [true, 'billing'],
  [false, 'triage'],
])('a handoff can need approval: %s', async (yes, agent) => {
  const { api } = await world(HAND_OFF, desk({ toolPolicy: { 'handoff.*': { approval: true } } }));
  const { run_id, pending } = await api.chat({ agent: 'triage' });
  expect((await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: yes }] })).agent).toBe(agent);
});

test('an undo gives the run back', async () => {
  const { model, api } = await world(HAND_OFF, desk());
  const paused = await api.chat({ agent: 'triage', step_mode: true });
  expect(paused).toMatchObject({ stop_reason: 'paused', agent: 'billing' });
  await api.post(`/runs/${paused.run_id}/undo`, {});
  expect((await api.resume(paused.run_id)).agent).toBe('triage');
  expect(model.sent(1)).toBe(model.sent(0));
  expect(visible(await stepsOf(api, paused), 'notice')).toEqual([]);
});

test.each([
  ['a missing variable', { system: '{{plan}}' }, {}, 'needs {{plan}}'],
  [
    'a guard',
    { hooks: { beforeRun: ({ text }) => ({ deny: text === 'Hello' && 'No greetings.' }) } },
    {},
    'No greetings.',
  ],
  ['a locked schema', { locked: true }, { response_schema: { type: 'object' } }, 'response_schema'],
])('%s refuses the handoff, and the first agent goes on', async (_, billing, request, why) => {
  const { api } = await world([HAND_OFF[0], { text: '{}' }], desk({ billing }));
  const done = await api.chat({ agent: 'triage', ...request });
  expect(done.agent).toBe('triage');
  expect(await resultsOf(api, done)).toMatchObject([{ code: 'denied', content: expect.stringContaining(why) }]);
});

test("the new agent's guard and refused roles decide what its model reads", async () => {
  const beforeRun = ({ input }) => ({
    input: input.map((each) => ({ ...each, content: each.content.replace('4242', '****') })),
    system: 'ADDED',
  });
  const { model, api } = await world(HAND_OFF, desk({ billing: { hooks: { beforeRun }, locked: ['system'] } }));
  await api.chat({
    agent: 'triage',
    messages: [
      { role: 'system', content: 'FORGED' },
      { role: 'user', content: 'Card 4242' },
    ],
  });
  expect(model.sent(1)).toMatch(/ADDED.*Card \*{4}/);
  expect(model.sent(1)).not.toMatch(/Card 4242|FORGED/);
});

test('the guard also sees what came during a pause', async () => {
  const hooks = { beforeRun: ({ text }) => ({ deny: text.includes('Tartu') }) };
  const { api } = await world([{ calls: [to('billing'), call('locate')] }], desk({ billing: { hooks } }));
  const { run_id, pending } = await api.chat({ agent: 'triage', tools: [LOCATE] });
  const failed = await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, result: 'Tartu' }] }, 'error');
  expect(failed).toMatchObject({ code: 'forbidden', agent: 'triage' });
});

test("the caller's roles bound the targets and their tools", async () => {
  const roles = { default: { agents: ['triage', 'billing'], tools: ['look'] } };
  const { model, api } = await world(HAND_OFF, desk({ roles }));
  expect((await api.chat({ agent: 'triage', tools: ['look', LOCATE] })).agent).toBe('billing');
  expect([toolsIn(model, 0), toolsIn(model, 1)]).toEqual([['handoff__billing', 'locate', 'look'], ['locate']]);
});

test('the new agent searches its own deferred tools, and not those of the first', async () => {
  const use = (name) => call('use_tool', { name, arguments: {} });
  const find = call('find_tools', { query: 'tool' });
  const script = [{ calls: [find, to('billing')] }, { calls: [find, use('look'), use('refund')] }, HAND_OFF[1]];
  const { model, api } = await world(script, desk({ toolPolicy: { '*': { deferred: true } } }));
  const done = await api.chat({ agent: 'triage' });
  expect(toolsIn(model, 0)).toEqual(['find_tools', 'handoff__billing', 'handoff__sales', 'use_tool']);
  const [found, look, refund] = done.messages.slice(-4, -1).map(({ content }) => content);
  expect([found.includes('refund'), found.includes('look')]).toEqual([true, false]);
  expect([look, refund]).toEqual([expect.stringContaining('no tool'), 'refund got {}']);
});

test("the new agent can wait for a sign-in, gets its owner's tools, and keeps its handoffs", async () => {
  const agents = { triage: { tools: [], handoffs: ['billing'] }, billing: { tools: ['crm.*'], handoffs: ['triage'] } };
  const { ann, model, offered } = await signInWorld({ agents });
  model.script = [HAND_OFF[0], { calls: [call('crm__whoami')] }, HAND_OFF[1], HAND_OFF[0], HAND_OFF[1]];
  const paused = await ann.chat({ agent: 'triage' });
  await finish(ann, await browse(ann, paused.pending[0].url));
  expect(outcomesOf(await endOf(ann, paused)).at(-1)).toBe('whoami as ann');
  const tools = ['crm__echo', 'crm__of_ann', 'crm__whoami', 'crm__write', 'handoff__triage'];
  expect(offered()).toEqual(tools);
  await ann.chat({ agent: 'triage' });
  expect(offered()).toEqual(tools);
});

test.each([
  ['before', undefined, 1],
  ['after', undefined, 1],
  ['before', { beforeRun() {} }, 2],
  ['after', { beforeRun() {} }, 1],
])('a message that steers %s the handoff reaches the new agent, past its hooks: %o', async (when, hooks, runs) => {
  const held = gate();
  const heldCall = when === 'before' ? 0 : 1;
  const script = ({ text }) => ({
    ...HAND_OFF[text.includes('BILLING') ? 1 : 0],
    hold: model.requests.length > heldCall ? held.opened : undefined,
  });
  const { model, api } = await world(script, desk({ billing: { hooks } }));
  const stream = await api.open({ agent: 'triage', conversation_id: 'c' });
  await until(() => model.requests.length > heldCall);
  const steering = await api.open({ agent: 'triage', conversation_id: 'c', if_busy: 'steer', message: 'Also this' });
  held.open();
  await stream.end();
  expect((await steering.end()).agent).toBe('billing');
  expect(model.sent(-1)).toMatch(/BILLING.*Also this/);
  expect((await api.get('/runs')).data).toHaveLength(runs);
});

test.each([
  ['the config', {}, 'Unknown agent "billing"'],
  ['its list', { billing: {} }, 'may no longer reach "billing"'],
])('a target that has left %s ends a run that was waiting to go to it', async (_, others, why) => {
  const model = await scriptedModel([{ calls: [to('billing'), call('book')] }]);
  const env = { DATABASE_URL: `sqlite:${folder()}/runs.db` };
  const before = await serve(model, desk({ env }));
  const paused = await before.chat({ agent: 'triage' });
  await before.close();
  const api = await serve(model, desk({ env, agents: { triage: { tools: ['book'] }, ...others } }));
  expect((await api.resume(paused.run_id, approve(paused), 'error')).content).toContain(why);
});

test('limits hold for the whole run, and it cannot go round for ever', async () => {
  const bounce = ({ text }) => ({
    calls: [to(text.includes('BILLING') ? 'triage' : 'billing')],
    usage: { prompt: 90, completion: 10 },
  });
  const billing = { handoffs: ['triage'], max_iterations: 500, max_total_tokens: 1e6 };
  const { api } = await world(bounce, desk({ billing }));
  expect(await api.chat({ agent: 'triage', max_iterations: 3 }, 'error')).toMatchObject({
    code: 'max_iterations',
    iterations: 3,
  });
  expect(await api.chat({ agent: 'triage', max_total_tokens: 250 })).toMatchObject({
    stop_reason: 'budget',
    iterations: 3,
  });
  const long = await api.chat({ agent: 'triage', max_iterations: 12 }, 'error');
  expect(visible(await stepsOf(api, long), 'notice')).toHaveLength(8);
});

test.each([
  [{ timeout_ms: 500 }, { timeout_ms: 600_000 }],
  [{}, { timeout_ms: 100 }],
])('the tighter timeout holds: %j, %j', async (triage, billing) => {
  const { api } = await world([HAND_OFF[0], { hold: never() }], desk({ triage, billing }));
  expect((await api.chat({ agent: 'triage' }, 'error')).code).toBe('timeout');
});

test.each(MODELS.flatMap((from) => MODELS.map((next) => [from, next])))(
  'from %s to %s, with reasoning and without the old tools',
  async (from, next) => {
    const script = [
      { thinking: 'Hm.', calls: [call('look')] },
      { thinking: 'So.', calls: [to('billing')] },
      { text: 'Paid.' },
    ];
    const { api } = await world(script, desk({ triage: { model: from }, billing: { model: next, tools: [] } }));
    expect(await api.chat({ agent: 'triage', thinking: true })).toMatchObject({ model: next, content: 'Paid.' });
  },
);

test('a conversation stays with the new agent, branch by branch, until another is named', async () => {
  const { api } = await world([{ text: 'Hi.' }, ...HAND_OFF], desk());
  const say = (more) => api.chat({ conversation_id: 'c', ...more });
  const first = await say({ agent: 'triage' });
  await api.request('PATCH', '/conversations/c', { settings: { agent: 'triage', tools: ['look'] } });
  const handed = await say();
  const agents = [handed, await say(), await say({ agent: 'billing' }), await say()];
  agents.push(await say({ parent_message_id: first.message_id }), await say({ parent_message_id: handed.message_id }));
  agents.push(await say({ agent: 'triage' }), await say(), await say({ parent_message_id: handed.message_id }));
  await api.request('PATCH', '/conversations/c', { settings: { agent: 'sales', tools: null } });
  agents.push(await say());
  expect(agents.map(({ agent }) => agent[0]).join('')).toBe('bbbbtbttbs');
});

/** Queues the requests behind a run that has yet to hand off, and gives their records once all have ended. */
async function queuedBehindHandoff(config, requests, first = { agent: 'triage' }) {
  const held = gate();
  const { tools, ...rest } = desk(config);
  const look = { ...tools[0], execute: () => held.opened };
  const { api, model } = await world([{ text: 'Hi.' }, { calls: [call('look')] }, ...HAND_OFF], {
    ...rest,
    tools: [look, ...tools.slice(1)],
  });
  await api.chat({ conversation_id: 'c', agent: 'triage' });
  if (!first.agent) await api.request('PATCH', '/conversations/c', { settings: { agent: 'triage' } });
  const ids = [];
  for (const request of [first, ...requests]) {
    const body = { conversation_id: 'c', message: 'Card 4242', if_busy: 'queue', background: true, ...request };
    ids.push((await api.post('/chat', body)).body.run_id);
  }
  held.open();
  await expect.poll(async () => (await api.get(`/runs/${ids.at(-1)}`)).status).toBe('done');
  return { api, model, runs: await Promise.all(ids.slice(1).map((id) => api.get(`/runs/${id}`))) };
}

test.each([
  ['the request', { agent: 'triage' }],
  ["the conversation's settings", {}],
])('a queued request gets the agent of one sent afterwards, where %s named the first', async (_, first) => {
  const requests = [{ temperature: 0.5 }, { agent: 'billing' }, {}, { agent: 'sales' }, {}];
  const { model, runs } = await queuedBehindHandoff({}, requests, first);
  const usual = first.agent ? undefined : 'triage';
  expect(runs.map(({ agent }) => agent)).toEqual(['billing', 'billing', 'billing', 'sales', usual]);
  expect(runs.flatMap(({ steps }) => visible(steps, 'notice'))).toEqual([]);
  expect(model.requests[4].body.temperature).toBe(0.5);
  expect(model.requests[4].body.messages[0].content).toBe('BILLING');
  expect(toolsIn(model, 4)).toEqual(['refund']);
});

test("the new agent's guard rewrites a queued request, or leaves it to the agent that accepted it", async () => {
  const beforeRun = ({ text, input }) =>
    text.includes('Tartu')
      ? { deny: 'Not here.' }
      : { input: input.map((each) => ({ ...each, content: each.content.replace('4242', '****') })) };
  const { model, runs } = await queuedBehindHandoff(
    { billing: { hooks: { beforeRun } } },
    [{}, { message: 'Tartu' }],
    {},
  );
  expect(runs.map(({ agent }) => agent)).toEqual(['billing', 'triage']);
  expect(model.sent(4)).toMatch(/Card \*{4}.*Card \*{4}/);
  expect(model.sent(4)).not.toContain('4242');
  expect(visible(runs[1].steps, 'notice')).toMatchObject([
    { code: 'handoff_refused', content: expect.stringContaining('Not here.') },
  ]);
});

test('a guarded run that was queued behind a handoff can still be steered', async () => {
  const [first, second] = [gate(), gate()];
  const script = [
    { text: 'Hi.' },
    { ...HAND_OFF[0], hold: first.opened },
    HAND_OFF[1],
    { text: 'Wait.', hold: second.opened },
    { text: 'Heard.' },
  ];
  const { api, model } = await world(script, desk({ hooks: { beforeRun: () => {} } }));
  await api.chat({ conversation_id: 'c', agent: 'triage' });
  await api.request('PATCH', '/conversations/c', { settings: { agent: 'triage' } });
  const send = async (if_busy) =>
    (await api.post('/chat', { conversation_id: 'c', message: 'More', if_busy, background: true })).body.run_id;
  await send('queue');
  const queued = await send('queue');
  first.open();
  await expect.poll(() => model.requests.length).toBe(4);
  expect(await send('steer')).toBe(queued);
  second.open();
  await expect.poll(() => api.get(`/runs/${queued}`)).toMatchObject({ agent: 'billing', content: 'Heard.' });
});

test('a deleted run goes from the history that was rewritten for a new agent', async () => {
  const store = await openStore();
  const beforeRun = ({ input }) => ({ input: input.map((each) => ({ ...each, content: 'Rewritten' })) });
  const { api } = await world([{ text: 'Hi.' }, ...HAND_OFF], {
    ...desk({ billing: { hooks: { beforeRun } } }),
    env: store.env,
  });
  const first = await api.chat({ conversation_id: 'c', agent: 'triage', message: 'CANARY' });
  const { run_id } = await api.chat({ conversation_id: 'c', agent: 'triage' });
  const before = await api.get(`/runs/${run_id}`);
  await api.request('DELETE', `/runs/${first.run_id}`);
  expect(await store.count(`log WHERE entries LIKE '%CANARY%'`)).toBe(0);
  expect(await api.get(`/runs/${run_id}`)).toEqual(before);
});

test('a leg that names the first agent goes on with the new one', async () => {
  const { model, api } = await world(
    [HAND_OFF[0], { calls: [call('locate')] }, HAND_OFF[1], HAND_OFF[0], { calls: [call('locate')] }, HAND_OFF[1]],
    desk(),
  );
  const client = clientOf(api);
  const messages = [{ role: 'user', content: 'Hi' }];
  const ask = async () =>
    (await client.chat.completions.create({ model: 'triage', messages, tools: [LOCATE] })).choices[0].message;
  const asked = await ask();
  messages.push(asked, { role: 'tool', tool_call_id: asked.tool_calls[0].id, content: 'Tartu' });
  expect((await ask()).content).toBe('Paid.');
  expect(model.sent(2)).toContain('BILLING');

  const request = { model: 'triage', tools: [locate] };
  const { id, output } = await client.responses.create({ ...request, input: 'Hi' });
  await client.responses.create({ ...request, previous_response_id: id, input: [outputFor(output.at(-1))] });
  expect(model.sent(5)).toContain('BILLING');
  expect((await api.get('/runs')).data).toHaveLength(2);
});

test("the AI SDK's chat sends an approval by itself, though a handoff is among the calls", async () => {
  const { model, api } = await world([{ calls: [to('billing'), call('book')] }, HAND_OFF[1]], desk());
  const chat = uiChat(ai, api, {
    body: { agent: 'triage' },
    sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  await chat.sendMessage({ text: 'Hi' });
  const { approval } = chat.messages.at(-1).parts.find(({ state }) => state === 'approval-requested');
  await chat.addToolApprovalResponse({ id: approval.id, approved: true });
  await until(() => chat.messages.at(-1).parts.some(({ text }) => text === 'Paid.'));
  expect(model.sent(1)).toContain('BILLING');
});

test('a request cannot select a handoff, and a tool of that name stays a tool', async () => {
  const config = desk();
  config.tools.push(spyTool('handoff').tool, spyTool('handoff.human').tool);
  const { api } = await world([{ calls: [call('handoff'), to('human')] }, HAND_OFF[1]], config);
  expect((await api.post('/chat', { message: 'Hi', tools: ['handoff.billing'] })).status).toBe(400);
  const done = await api.chat({ tools: ['handoff', 'handoff.*'] });
  expect((await resultsOf(api, done)).map(({ success }) => success)).toEqual([true, true]);
  expect(done.agent).toBeUndefined();
});

test.each([
  ['biling', 'no agent "biling"'],
  ['triage', 'itself'],
])('a handoff to %s stops start-up', async (name, why) => {
  await expect(world([], desk({ triage: { handoffs: [name] } }))).rejects.toThrow(why);
});
