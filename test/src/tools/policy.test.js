import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const thenAnswer = (...calls) => [{ calls }, { text: 'ok' }];

test.each(MODELS)('%s takes tools of any name, and events show the original', async (name) => {
  const names = ['a.b', 'a_b', 'a__b', `My Search.${'n'.repeat(70)}`, '1st', 'поиск'];
  const callAll = ({ body }, n) =>
    n ? { text: 'ok' } : { calls: body.tools.map((tool) => call((tool.function ?? tool).name)) };
  const { api } = await world(callAll, { tools: names.map((each) => spyTool(each).tool) });
  const run = await api.chat({ model: name, tools: names });
  expect(resultsIn(run.steps).map((step) => [step.name, step.content])).toEqual(
    names.toSorted().map((each) => [each, `${each} got {}`]),
  );
});

test('patterns select tools', async () => {
  const { api, model } = await world([{ text: 'ok' }], {
    tools: ['shop.get', 'shop.put', 'crm.get'].map((name) => spyTool(name).tool),
  });
  for (const tools of [['shop.*'], ['*.get', 'crm.get'], ['s*p*t'], []]) await api.chat({ tools });
  expect(model.requests.map(({ body }) => body.tools?.map((tool) => tool.function.name))).toEqual([
    ['shop__get', 'shop__put'],
    ['crm__get', 'shop__get'],
    ['shop__get', 'shop__put'],
    undefined,
  ]);
});

test('the model neither sees nor overrides a bound argument', async () => {
  const properties = { tenant: { type: 'string' }, user: { type: 'string' }, q: { type: 'string' } };
  const find = spyTool('shop.find', { parameters: { type: 'object', properties, required: ['tenant', 'user'] } });
  const ping = spyTool('shop.ping', { parameters: { type: 'object', properties: {}, additionalProperties: false } });
  const script = (_, n) => thenAnswer(call('shop__find', { q: 'x', tenant: 'theirs' }), call('shop__ping'))[n % 2];
  const toolPolicy = { 'shop.*': { bind: { tenant: 'context.org.id' } }, '*.find': { bind: { user: 'owner' } } };
  const { api, model } = await world(script, { tools: [find.tool, ping.tool], toolPolicy });
  const run = await api.chat({ context: { org: { id: 'ours' } } });
  expect([find.calls[0].args, ping.calls[0].args]).toEqual([{ q: 'x', tenant: 'ours', user: 'local' }, {}]);
  expect(model.sent(0) + visible(run.steps, 'tool_call')[0].arguments).not.toMatch(/\bours|"tenant":\{/);
  expect(resultsIn((await api.chat()).steps)[0]).toMatchObject({
    code: 'invalid_arguments',
    content: expect.stringContaining('context.org.id'),
  });
  expect(find.calls).toHaveLength(1);
});

test.each(MODELS)('a hidden tool shows only its name, on every route (%s)', async (name) => {
  const behave = (_, { progress }) => {
    progress('SECRET progress');
    return 'SECRET result';
  };
  const mayEnd = gate();
  const script = [
    { thinking: 'Hm', calls: [call('margins', { sku: 'SECRET argument' })], hold: mayEnd.opened },
    { text: 'ok' },
  ];
  const { api, model } = await world(script, {
    tools: [spyTool('margins', { behave }).tool],
    toolPolicy: { margins: { visibility: 'name' } },
  });
  const stream = await api.open({ model: name });
  await stream.untilStep((step) => step.name === 'margins');
  const midway = await api.get(`/runs/${stream.runId}`);
  mayEnd.open();
  const run = await stream.end();
  expect(
    JSON.stringify([midway, run, await api.get(`/runs/${run.run_id}`), await (await api.follow(run.run_id)).end()]),
  ).not.toContain('SECRET');
  expect(resultsIn(run.steps)).toMatchObject([{ name: 'margins', success: true, hidden: true }]);
  expect(model.sent(1)).toMatch(/SECRET argument.*SECRET result/);
  await api.chat({ model: name, messages: [{ role: 'user', content: 'Hello' }, ...run.messages] });
});

test('concurrency holds across runs, and a cancelled run gives up its place', async () => {
  const mayEnd = gate();
  const scarce = spyTool('scarce', { behave: () => mayEnd.opened });
  const script = ({ body }) => thenAnswer(call('scarce'))[body.messages.length > 1 ? 1 : 0];
  const { api } = await world(script, { tools: [scarce.tool], toolPolicy: { scarce: { concurrency: 1 } } });
  const first = await api.open();
  await until(() => scarce.calls.length === 1);
  const [second, third] = [await api.open(), await api.open()];
  for (const waiting of [second, third]) await waiting.untilStep((step) => step.status === 'done');
  await api.cancel(second.runId);
  expect(resultsIn((await second.end()).steps)[0]).toEqual(expect.not.objectContaining({ may_have_run: true }));
  expect(scarce.calls).toHaveLength(1);
  mayEnd.open();
  await Promise.all([first.end(), third.end()]);
  expect(scarce.calls).toHaveLength(2);
});

test('maxResultChars sets what the model reads, and 100 MB is cut before it is stored', async () => {
  const tools = [spyTool('big', { behave: () => 'x'.repeat(100e6) }).tool];
  const { api } = await world(thenAnswer(call('big')), { tools, toolPolicy: { big: { maxResultChars: 10 } } });
  const run = await api.chat();
  expect(run.messages[1].content).toMatch(/^x{10}\n\[Cut/);
  expect(resultsIn(run.steps)[0].content.slice(2e6)).toBe(
    '\n[Cut: this is the first 2000000 of 100000000 characters.]',
  );
});

describe('references', () => {
  const report = { title: 'a/b', rows: [{ n: 7 }], padding: 'x'.repeat(60_000) };
  const parameters = {
    type: 'object',
    properties: { text: { type: 'string' }, data: { type: 'object' }, n: { type: 'number' } },
  };

  async function passing(args, { references = true, toolPolicy } = {}) {
    const save = spyTool('save', { parameters, behave: () => 'saved' });
    const tools = [save.tool, spyTool('report', { behave: () => report }).tool];
    const { api, model } = await world(
      [{ calls: [call('report', {}, 'r1'), call('gone', {}, 'r2')] }, ...thenAnswer(call('save', args))],
      { tools, toolPolicy },
    );
    const run = await api.chat({ references, context: { doc: { 'a/b': '{{result:r1}}' } } });
    return { received: save.calls[0]?.args, result: resultsIn(run.steps).at(-1), model };
  }

  test('pass whole results and variables, in the type that the schema asks for', async () => {
    const args = {
      text: '{{result:r1}}',
      data: '{{result:r1}}',
      n: '{{result:r1#/rows/0/n}}',
      more: ['{{context:doc#/a~1b}}', 'Re: {{result:r1#/title}}'],
    };
    const { received, model } = await passing(args);
    expect(received).toEqual({ text: JSON.stringify(report), data: report, n: 7, more: ['{{result:r1}}', 'Re: a/b'] });
    expect(model.sent(1)).toMatch(/\{\{context:doc\}\}.*\[Cut: .*\{\{result:r1\}\}/);
  });

  test.each([
    '{{result:nope}}',
    '{{result:r2}}',
    '{{result:r1#/constructor}}',
    '{{context:nope}}',
    '{{result:r1}}'.repeat(400),
  ])('one that leads nowhere runs nothing (%#)', async (text) => {
    expect(await passing({ text })).toMatchObject({ received: undefined, result: { code: 'invalid_arguments' } });
  });

  test('do not carry a hidden result into view', async () => {
    const { result } = await passing({ text: '{{result:r1}}' }, { toolPolicy: { report: { visibility: 'name' } } });
    expect(result.code).toBe('invalid_arguments');
  });

  test('are plain text unless asked for', async () => {
    expect((await passing({ text: '{{result:r1}}' }, { references: false })).received).toEqual({
      text: '{{result:r1}}',
    });
  });
});

test('a hidden tool stays hidden when a later turn calls it without having it', async () => {
  const script = (_, n) => thenAnswer(call('shop__margin', { sku: 'SECRET' }))[n % 2];
  const { api } = await world(script, { tools: [spyTool('shop.margin', { visibility: 'name' }).tool] });
  await api.chat({ conversation_id: 'c' });
  expect(JSON.stringify(await api.chat({ conversation_id: 'c', tools: ['calculator'] }))).toMatch(
    /^(?!.*SECRET).*unknown_tool/,
  );
});

test('a bound name never comes from the model, even where the schema does not list it', async () => {
  const listsOnlyId = { type: 'object', properties: { id: {} } };
  const spies = [
    spyTool('named', { parameters: listsOnlyId }),
    spyTool('matched', { parameters: listsOnlyId }),
    spyTool('own', { parameters: z.object({}), bind: { user: 'owner' } }),
  ];
  const toolPolicy = { named: { bind: { user: 'owner' } }, 'match*': { bind: { user: 'owner' } } };
  const { api } = await world(thenAnswer(...spies.map(({ tool }) => call(tool.name, { user: 'bob' }))), {
    tools: spies.map(({ tool }) => tool),
    toolPolicy,
  });
  await api.chat();
  expect(spies.map(({ calls }) => calls[0].args)).toEqual([{ user: 'local' }, {}, { user: 'local' }]);
});
