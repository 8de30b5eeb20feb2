import * as ai from 'ai';
import { describe, expect, test } from 'vitest';
import { PACKAGES, vendor } from '../../helpers/ai-sdk-vendors.js';
import { as, KEYS } from '../../helpers/credentials.js';
import { lastingDatabase, storeOfAnotherNode } from '../../helpers/other-node.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, spyTool, written } from '../../helpers/tools.js';
import { uiChat } from '../../helpers/ui-chat.js';
import { MODELS, promptModel, scriptedModel, serve, world } from '../../helpers/world.js';

const DEFERRED = { 'shop.*': { deferred: true } };
const ORDER = { type: 'object', properties: { id: { type: 'integer' }, user: { type: 'string' } }, required: ['id'] };

function shop(policy = {}) {
  const refund = spyTool('shop.refund_order', { description: 'Pays back what an order cost', parameters: ORDER });
  const others = ['shop.ship_order', 'shop.count_stock'].map((name) => spyTool(name).tool);
  const toolPolicy = { ...DEFERRED, 'shop.refund_order': policy };
  return { calls: refund.calls, config: { tools: [refund.tool, ...others], toolPolicy, env: { BUILTIN_TOOLS: '' } } };
}

const find = (query) => call('find_tools', { query });
const use = (name, args) => call('use_tool', { name, arguments: args });
const REFUND = use('shop.refund_order', { id: 7 });
const MINE = { type: 'function', function: { name: 'mine' } };
const OK = { text: 'ok' };
const thenAnswer = (...calls) => [{ calls }, OK];
const namesIn = ({ body }) => body.tools.map((tool) => (tool.function ?? tool).name);
const foundIn = ({ content }) => content.match(/^\{.*/gm)?.map((line) => JSON.parse(line).name) ?? [];
const callsIn = ({ steps }) => visible(steps, 'tool_call').map((step) => [step.name, step.arguments]);
const spares = (prefix, count) => Array.from({ length: count }, (_, n) => spyTool(`${prefix}${n}`).tool);

test.each(MODELS)('%s finds a deferred tool and calls it, and each prompt begins with the last', async (name) => {
  const { calls, config } = shop();
  const script = [{ thinking: 'Look', calls: [find('refund')] }, { thinking: 'Use', calls: [REFUND] }, OK];
  const { api, model } = await world(script, config);
  const run = await api.chat({ model: name, thinking: true, conversation_id: 'c' });
  await api.chat({ model: name, thinking: true, conversation_id: 'c' });

  expect(callsIn(run)).toEqual([
    ['find_tools', '{"query":"refund"}'],
    ['shop.refund_order', '{"id":7}'],
  ]);
  expect(JSON.parse(resultsIn(run.steps)[0].content.split('\n')[0])).toEqual({
    name: 'shop.refund_order',
    description: 'Pays back what an order cost',
    parameters: ORDER,
  });
  expect(calls.map(({ args }) => args)).toEqual([{ id: 7 }]);
  expect(model.sent(0)).not.toMatch(/refund_order|Pays back/);
  expect(model.sent(0)).toContain('shop (count, order, refund, ship, stock)');
  expect(model.sent(-1).match(/More tools can be found/g)).toHaveLength(1);
  expect(namesIn(model.requests[0])).toEqual(['find_tools', 'use_tool']);
  const unmarked = (key, value) => (key === 'cache_control' ? undefined : value);
  const prompts = model.requests.map(({ body }) =>
    JSON.stringify([body.tools, body.system, body.instructions, body.messages ?? body.input], unmarked).slice(0, -2),
  );
  for (const [at, prompt] of prompts.slice(1).entries()) expect(prompt.slice(0, prompts[at].length)).toBe(prompts[at]);
});

test('a history that is posted back has the call as the model wrote it', async () => {
  const { api, model } = await world([{ thinking: 'Use', calls: [REFUND] }, OK], shop().config);
  const request = { model: 'anthropic/m', thinking: true };
  const question = { role: 'user', content: 'Refund 7' };
  const { messages } = await api.chat({ ...request, messages: [question] });
  expect(messages[0].tool_calls[0].function).toEqual({ name: 'use_tool', arguments: JSON.stringify(REFUND.args) });
  await api.chat({ ...request, messages: [question, ...messages, question] });
  expect(model.requests[2].body.messages[1]).toEqual(model.requests[1].body.messages[1]);
});

test("a call that another protocol's client posts back reaches the model through use_tool", async () => {
  const { api, model } = await world([OK], shop().config);
  const id = `call_${'0'.repeat(26)}_1`;
  const posted = (callId) => [
    { role: 'assistant', tool_calls: [{ id: callId, function: { name: 'shop.refund_order', arguments: '{"id":7}' } }] },
    { role: 'tool', tool_call_id: callId, content: 'Done' },
  ];
  await api.chat({ messages: [{ role: 'user', content: 'Go' }, ...posted(id), ...posted('models_own')] });
  expect(
    model.requests[0].body.messages.flatMap(({ tool_calls = [] }) => tool_calls).map((made) => made.function),
  ).toEqual([
    { name: 'use_tool', arguments: JSON.stringify(REFUND.args) },
    { name: 'shop__refund_order', arguments: '{"id":7}' },
  ]);
});

test('a search shows no tool that beforeModelCall has taken off offer', async () => {
  const hooks = { beforeModelCall: () => ({ tools: ['shop.ship_order'] }) };
  const script = thenAnswer(find('order'), find('shop.refund_order#'), find('zebra'));
  const { api } = await world(script, { ...shop().config, hooks });
  const results = resultsIn((await api.chat()).steps);
  expect(foundIn(results[0])).toEqual(['shop.ship_order']);
  expect(JSON.stringify(results)).not.toMatch(/Pays back|count_stock/);
});

test('a listed tool that beforeModelCall takes off offer keeps its calls in the history', async () => {
  const hooks = { beforeModelCall: () => ({ tools: ['shop.ship_order'] }) };
  const { api, model } = await world([OK], { ...shop({ deferred: false }).config, hooks });
  const id = `call_${'0'.repeat(26)}_1`;
  const messages = [
    { role: 'user', content: 'Refund 7' },
    { role: 'assistant', tool_calls: [{ id, function: { name: 'shop.refund_order', arguments: '{"id":7}' } }] },
    { role: 'tool', tool_call_id: id, content: 'Done' },
  ];
  await api.chat({ messages });
  expect(model.requests[0].body.messages.at(-2).tool_calls[0].function.arguments).toBe('{"id":7}');
});

test.each(MODELS)('%s can do the same with its tools in the prompt', async (name) => {
  const { calls, config } = shop();
  const texts = [written('find_tools', { query: 'refund' }), written('use_tool', REFUND.args), 'ok'];
  const model = await promptModel(texts.map((text) => ({ text: [...text] })));
  const run = await (await serve(model, config)).chat({ model: name });
  expect([callsIn(run).map(([tool]) => tool), calls.length]).toEqual([['find_tools', 'shop.refund_order'], 1]);
});

test.each([
  ['its arguments as a string', use('shop.refund_order', '{"id":7}')],
  ['a number as a string', use('shop.refund_order', { id: '7' })],
  ['its name last', call('use_tool', { arguments: { id: 7 }, name: 'shop.refund_order' })],
  ['its arguments beside its name', call('use_tool', { name: 'shop.refund_order', id: 7 })],
  ['other words for the two keys', call('use_tool', { tool: 'shop.refund_order', parameters: { id: 7 } })],
  ['everything encoded twice', call('use_tool', JSON.stringify(JSON.stringify(REFUND.args)))],
  ['a control token at its end', call('use_tool', `${JSON.stringify(REFUND.args)}<|call|>`)],
  ['its alias', use('shop__refund_order', { id: 7 })],
  ['no source in its name', use('refundOrder', { id: 7 })],
  ['a misspelt use_tool', call('functions.useTool', REFUND.args)],
  ['no use_tool', call('shop__refund_order', { id: 7 })],
])('a call with %s runs', async (_, made) => {
  const { calls, config } = shop();
  const run = await (await world(thenAnswer(made), config)).api.chat();
  expect([callsIn(run), calls.map(({ args }) => args)]).toEqual([[['shop.refund_order', '{"id":7}']], [{ id: 7 }]]);
});

test.each([
  ['use_tool', REFUND.args],
  ['shop.refund_order', { id: 7 }],
])('a call of %s that was left in the text runs', async (name, args) => {
  const { calls, config } = shop();
  await (await world([{ text: written(name, args) }, OK], config)).api.chat();
  expect(calls.map((made) => made.args)).toEqual([{ id: 7 }]);
});

test.each([
  [
    'a name with other letters',
    use('shop.refund_ordr', {}),
    'unknown_tool',
    /nearest is "shop.refund_order".*find_tools/,
  ],
  ['no name', call('use_tool', { id: 7 }), 'invalid_arguments', /"name"/],
  ['use_tool as its name', use('use_tool', REFUND.args), 'invalid_arguments', /"name"/],
  ['wrong arguments', use('shop.refund_order', {}), 'invalid_arguments', /id/],
  ['an argument astray', call('use_tool', { ...REFUND.args, user: 'x' }), 'invalid_arguments', /not valid JSON/],
  ['half of its JSON', call('use_tool', JSON.stringify(REFUND.args).slice(0, -2)), 'invalid_arguments', /JSON/],
])('a call with %s is refused', async (_, made, code, content) => {
  const { calls, config } = shop();
  const [result] = resultsIn((await (await world(thenAnswer(made), config)).api.chat()).steps);
  expect([result.code, result.content, calls]).toEqual([code, expect.stringMatching(content), []]);
});

describe('policy sees the real tool', () => {
  test('in an approval that lasts through a restart, with bound arguments and hooks', async () => {
    const { calls, config } = shop({ approval: true, bind: { user: 'owner' } });
    const seen = [];
    const hooks = { beforeToolCall: ({ name, args }) => void seen.push([name, args]) };
    const options = { ...config, hooks, env: { DATABASE_URL: await lastingDatabase() } };
    const model = await scriptedModel([
      { calls: [find('refund'), use('shop.refund_order', { id: 7, user: 'x' })] },
      OK,
    ]);
    const first = await serve(model, options);
    const { run_id, pending, steps } = await first.chat();
    expect(steps.find(({ id }) => id === pending[0].step_id)).toMatchObject({ name: 'shop.refund_order' });
    expect(resultsIn(steps)[0].content).not.toContain('"user"');
    await first.close();
    await (await serve(model, options)).resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
    expect(calls.map(({ args }) => args)).toEqual([{ id: 7, user: 'local' }]);
    expect(seen.at(-1)).toEqual(['shop.refund_order', { id: 7, user: 'local' }]);
    expect(model.requests[1].body.messages.at(-3).tool_calls[1].function.name).toBe('use_tool');
  });

  test.each([
    ['as it should be', use('shop.refund_order', { id: 31337 })],
    ['with its name last', call('use_tool', { arguments: { id: 31337 }, name: 'shop.refund_order' })],
    ['broken', call('use_tool', '{"arguments":"{\\"id\\":31337}","name":"shop.refund_order"')],
    ['without a name', call('use_tool', { id: 31337 })],
  ])('in hiding a call that is written %s', async (_, made) => {
    const { api, model } = await world(thenAnswer(made), shop({ visibility: 'name' }).config);
    const stream = await api.open();
    await stream.end();
    expect(JSON.stringify([stream.events, await api.get(`/runs/${stream.runId}`)])).not.toContain('31337');
    expect(model.requests).toHaveLength(2);
  });

  test('in references, repeats and metrics', async () => {
    const { calls, config } = shop();
    const referring = { calls: [use('shop.refund_order', { id: '{{context:order}}' })] };
    const { api, model } = await world([referring, referring, referring, OK], config);
    await api.chat({ references: true, context: { order: 7 } });
    expect(calls[0].args).toEqual({ id: 7 });
    expect(model.sent(-1)).toContain('this same call 3 times');
    expect(await (await fetch(`${api.url}/metrics`)).text()).toMatch(/_count\{tool="shop.refund_order"\} 3/);
  });
});

describe('a run can find and call only', () => {
  const probing = thenAnswer(find('order stock'), REFUND, call('shop.refund_order', { id: 7 }));

  test.each([
    ['what its request selects', {}, { tools: ['shop.s*'] }],
    ['what its agent has', { agents: { clerk: { tools: ['shop.ship_order'] } } }, { agent: 'clerk', tools: ['*'] }],
    ["what its owner's roles allow", { roles: { default: { tools: ['*.ship_*'] } } }, {}],
  ])('%s', async (_, rules, request) => {
    const { calls, config } = shop();
    const { api, model } = await world(probing, { ...config, ...rules, env: { ...config.env, ...KEYS } });
    const [found, ...refused] = resultsIn((await as(api, 'ann').chat(request)).steps);
    expect(foundIn(found)).toEqual(['shop.ship_order']);
    expect([refused.map(({ code }) => code), calls]).toEqual([['unknown_tool', 'unknown_tool'], []]);
    expect(model.sent(0)).not.toMatch(/refund|stock/);
  });

  test('what both the old rules and the new allow', async () => {
    const { calls, config } = shop();
    const env = { ...config.env, ...KEYS, DATABASE_URL: await lastingDatabase() };
    const model = await scriptedModel([{ calls: [call('mine')] }, ...probing]);
    const deploy = (tools) => serve(model, { ...config, env, roles: { default: { tools } } });
    const first = await deploy(['*_order']);
    const { run_id } = await as(first, 'ann').chat({ tools: ['*', MINE] });
    await first.close();
    const answers = [{ step_id: 'step-0', result: 'Done' }];
    const { steps } = await as(await deploy(['shop.ship_order', 'shop.count_stock']), 'ann').resume(run_id, {
      answers,
    });
    expect(visible(steps, 'notice')).toMatchObject([
      { content: 'This run is no longer allowed to use shop.refund_order.' },
    ]);
    expect([foundIn(resultsIn(steps).at(-3)), calls]).toEqual([['shop.ship_order'], []]);
    expect(model.requests[1].body.tools).toEqual(model.requests[0].body.tools);
  });
});

describe('a tool_choice that names a deferred tool', () => {
  const tool_choice = { type: 'function', function: { name: 'shop.refund_order' } };

  test('forces use_tool and describes the tool, with the same list of tools', async () => {
    const { calls, config } = shop();
    const { api, model } = await world(thenAnswer(REFUND), config);
    await api.chat({ tool_choice });
    const [first, second] = model.requests.map(({ body }) => body);
    expect([first.tool_choice.function.name, second.tool_choice, calls.length]).toEqual(['use_tool', undefined, 1]);
    expect(first.messages.at(-1).content).toContain('Pays back what an order cost');
    expect([second.tools, second.messages.slice(0, first.messages.length)]).toEqual([first.tools, first.messages]);
  });

  test('does not let the model call another', async () => {
    const { api } = await world(thenAnswer(use('shop.ship_order', {})), shop().config);
    expect(resultsIn((await api.chat({ tool_choice })).steps)).toMatchObject([{ code: 'invalid_arguments' }]);
  });

  test('can come with a resume', async () => {
    const { api, model } = await world([{ calls: [find('x')] }, { calls: [REFUND] }], shop().config);
    await api.resume((await api.chat({ step_mode: true })).run_id, { tool_choice });
    expect(model.requests[1].body.tool_choice.function.name).toBe('use_tool');
  });
});

test("the two tools give way to a user's own of the same names", async () => {
  const { calls, config } = shop();
  const own = spyTool('find_tools');
  const script = thenAnswer(find('a'), call('find_tools_2', { query: 'refund' }), call('use_tool_2', REFUND.args));
  const { api, model } = await world(script, { ...config, tools: [...config.tools, own.tool] });
  const { steps } = await api.chat({ tools: ['*', { type: 'function', function: { name: 'use_tool' } }] });
  expect(namesIn(model.requests[0])).toEqual(['find_tools', 'find_tools_2', 'use_tool', 'use_tool_2']);
  expect([own.calls.length, foundIn(resultsIn(steps)[1]), calls.length]).toEqual([1, ['shop.refund_order'], 1]);
});

test('hosted and client tools stay in the prompt, and GET /tools says which are deferred', async () => {
  const hostedTools = { web: { anthropic: { type: 'web_search_20260318', name: 'web_search' } } };
  const config = { ...shop().config, hostedTools, toolPolicy: { '*': { deferred: true } } };
  const { api, model } = await world(thenAnswer(find('web mine'), use('mine', { a: 1 })), config);
  const run = await api.chat({ model: 'anthropic/m', tools: ['*', MINE] });
  expect(namesIn(model.requests[0])).toEqual(['web_search', 'find_tools', 'mine', 'use_tool']);
  expect([foundIn(resultsIn(run.steps)[0]), run.pending[0].kind]).toEqual([[], 'client_tool']);
  const listed = await api.get('/tools');
  expect(listed.data.filter(({ deferred }) => !deferred).map(({ name }) => name)).toEqual(['web']);
});

describe('too many tools', () => {
  const tools = [...spares('big.t', 100), ...spares('small.t', 40), spyTool('lone').tool];
  const env = { BUILTIN_TOOLS: '' };
  const limited = ({ url }) => ({ groq: { baseUrl: `${url}/v1`, apiKey: 'gsk-0123456789' } });

  test.each([
    ['the model', { model: 'groq/m' }],
    ['a fallback', { fallback_models: ['groq/m'] }],
  ])('for %s defer the largest source, with a notice', async (_, request) => {
    const model = await scriptedModel(thenAnswer(use('big.t5', {})));
    const toolPolicy = { 'big.t9': { deferred: false } };
    const api = await serve(model, { tools, env, toolPolicy, providers: limited(model) });
    const { steps } = await api.chat(request);
    const names = namesIn(model.requests[0]);
    expect([names.length, names.filter((name) => !name.startsWith('small'))]).toEqual([
      44,
      ['big__t9', 'find_tools', 'lone', 'use_tool'],
    ]);
    expect(visible(steps, 'notice')).toMatchObject([
      { code: 'tools_deferred', content: expect.stringMatching(/^groq\/m takes at most 128 tools, so 99 are/) },
    ]);
    expect(resultsIn(steps)).toMatchObject([{ name: 'big.t5', success: true }]);
  });

  test('are refused only if they cannot be deferred', async () => {
    const model = await scriptedModel();
    const toolPolicy = { '*': { deferred: false } };
    const api = await serve(model, { tools, env, toolPolicy, providers: limited(model) });
    const { status, body } = await api.post('/chat', { message: 'a', model: 'groq/m' });
    expect([status, body.error.message]).toEqual([400, expect.stringMatching(/^141 tools.*at most 128/)]);
    await api.chat({ model: 'anthropic/m', fallback_models: ['groq/m'] });
    expect(namesIn(model.requests[0])).toHaveLength(141);
  });
});

test('a run stores no deferred name, and has a format that older nodes leave alone', async () => {
  const { url, store } = await storeOfAnotherNode();
  const config = { tools: spares('shop.t', 2000), toolPolicy: DEFERRED, env: { DATABASE_URL: url } };
  const { api } = await world([OK], config);
  const startOf = async (request) => (await store.runs.readLog((await api.chat(request)).run_id, 0)).rows[0][0];
  const [searching, plain] = [await startOf({}), await startOf({ tools: ['calculator'] })];
  expect(JSON.stringify(searching).length).toBeLessThan(1000);
  expect([searching.format, plain.format]).toEqual([3, 1]);
});

test.each([
  ['gemini', 'm', 'string'],
  ['chat', 'google/gemini-3-pro', 'string'],
  ['openai', 'm', 'object'],
])('%s/%s is asked for the arguments as a JSON %s', async (provider, name, type) => {
  const model = await scriptedModel();
  const providers = { [provider]: { api: 'chat', baseUrl: `${model.url}/v1`, apiKey: 'key-0123456789' } };
  await (await serve(model, { ...shop().config, providers })).chat({ model: `${provider}/${name}` });
  const { parameters, strict } = model.requests[0].body.tools[1].function;
  expect([parameters.properties.arguments.type, strict]).toEqual([type, undefined]);
});

test.each(Object.keys(PACKAGES))('a model of the AI SDK package %s calls a deferred tool', async (name) => {
  const { calls, config } = shop();
  const isGemini = /google|vertex/.test(name);
  const input = { name: 'shop.refund_order', arguments: isGemini ? '{"id":7}' : { id: 7 } };
  const { aiSdk, model, body } = await vendor(name, [{ thought: 'Use' }, { call: 'use_tool', input }]);
  const { api } = await world([], { ...config, providers: { cloud: { aiSdk } } });
  const run = await api.chat({ model: `cloud/${model}` });
  expect([callsIn(run), calls.length]).toEqual([[['shop.refund_order', '{"id":7}']], 1]);
  expect(JSON.stringify(body(0))).toMatch(isGemini ? /The JSON text of an object/ : /"additionalProperties":true/);
  expect(JSON.stringify(body(1))).toContain(JSON.stringify(input));
});

test("the AI SDK's client is shown the real tool, and the model reads its own call in the next turn", async () => {
  const { api, model } = await world([{ calls: [REFUND] }, OK], shop().config);
  const chat = uiChat(ai, api);
  await chat.sendMessage({ text: 'Refund 7' });
  expect(chat.lastMessage.parts.find(({ toolCallId }) => toolCallId)).toMatchObject({ input: { id: 7 } });
  expect(JSON.stringify(chat.messages)).not.toContain('use_tool');
  await chat.sendMessage({ text: 'Thanks' });
  const made = ({ body }) => body.messages.find(({ tool_calls }) => tool_calls).tool_calls[0].function;
  expect(made(model.requests[2])).toEqual(made(model.requests[1]));
});

test('a later leg that brings tool search says so in a form that older nodes leave alone', async () => {
  const { url, store } = await storeOfAnotherNode();
  const { calls, config } = shop();
  const { api } = await world([{ calls: [call('mine')] }, { calls: [REFUND] }, OK], {
    ...config,
    env: { DATABASE_URL: url },
  });
  const addToolOutput = (output) => {
    const { toolCallId } = chat.lastMessage.parts.find((part) => part.toolCallId);
    return chat.addToolOutput({ tool: 'mine', toolCallId, output });
  };
  const body = { tools: [MINE] };
  const chat = uiChat(ai, api, { body });
  await chat.sendMessage({ text: 'Go' });
  body.tools = [MINE, 'shop.*'];
  await addToolOutput('Done');
  await until(() => calls.length === 1 && chat.status === 'ready');
  const [{ id }] = (await api.get('/runs')).data;
  const [start, ...entries] = (await store.runs.readLog(id, 0)).rows.flat();
  expect([start.format, entries.find(({ type }) => type === 'inbox.read').item]).toEqual([
    1,
    { type: 'format', format: 3 },
  ]);
});

test('a run that is cancelled in the middle of a call keeps a history that the model takes', async () => {
  const { calls, config } = shop();
  const half = call('use_tool', '{"name":"shop.refund_order","arguments":{"id":');
  const { api, model } = await world([{ calls: [half, call('use_tool', '{"na')], end: 'hang' }, OK], config);
  const stream = await api.open({ conversation_id: 'c' });
  await until(() => stream.steps.length > 0);
  await api.cancel(stream.runId);
  expect(resultsIn((await stream.end()).steps)).toMatchObject([{ name: 'shop.refund_order', code: 'cancelled' }]);
  await api.chat({ conversation_id: 'c' });
  expect([model.sent(1).includes('refund_order'), calls]).toEqual([false, []]);
});
