import { expect, test } from 'vitest';
import { resultsIn, visible } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const codesIn = ({ steps }) => visible(steps, 'notice').map(({ code }) => code);
const SAMPLING = {
  top_p: 0.5,
  stop: ['END'],
  seed: 7,
  frequency_penalty: 1,
  presence_penalty: -1,
  parallel_tool_calls: false,
};

test('sampling fields come from a request or an agent, and one that the model lacks is a notice', async () => {
  const { api, model } = await world([{ text: 'ok' }], { agents: { careful: SAMPLING } });
  await api.chat({ ...SAMPLING, stop: 'END' });
  await api.chat({ agent: 'careful' });
  expect(model.requests).toMatchObject([{ body: SAMPLING }, { body: SAMPLING }]);
  expect(codesIn(await api.chat({ model: 'anthropic/m', seed: 1 }))).toEqual(['setting_ignored']);
  expect((await api.post('/chat', { message: 'Hi', top_p: 2 })).body.error.message).toMatch(/top_p/);
});

test.each(MODELS)('%s: an answer ends at a stop text, also where the model writes on', async (name) => {
  const { tool, calls } = spyTool('weigh');
  const text = ['Action: weigh\n', 'Observe\nObs', 'ervation: 3 kg', ', I suppose'];
  const script = [{ thinking: 'Hm', text, calls: [call('weigh')], finish: 'length' }, { text: 'Held\nObs' }];
  const { api } = await world(script, { tools: [tool] });
  const ask = () => api.chat({ model: name, stop: ['END', '\nObservation'], conversation_id: 'c' });
  expect(await ask()).toMatchObject({ content: 'Action: weigh\nObserve', stop_reason: 'stop' });
  expect([(await ask()).content, calls]).toEqual(['Held\nObs', []]);
});

test('verbosity goes to the APIs that have it', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  const notices = [];
  for (const name of MODELS) notices.push(codesIn(await api.chat({ model: name, verbosity: 'low' })));
  expect(notices).toEqual([[], [], ['setting_ignored']]);
  expect(model.requests).toMatchObject([{ body: { verbosity: 'low' } }, { body: { text: { verbosity: 'low' } } }, {}]);
});

test('on /v1 they are passed on, but never trip the lock of an agent', async () => {
  const { api, model } = await world([{ text: 'ok' }], { agents: { fixed: { locked: true } } });
  const messages = [{ role: 'user', content: 'Hi' }];
  for (const name of ['chat/m', 'fixed']) {
    expect((await api.post('/v1/chat/completions', { model: name, messages, ...SAMPLING })).status).toBe(200);
  }
  expect(model.requests.map(({ body }) => [body.stop, body.seed])).toEqual([
    [['END'], 7],
    [undefined, undefined],
  ]);
});

test('on /v1 a value that is out of range is passed over', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  const request = { model: 'chat/m', messages: [{ role: 'user', content: 'Hi' }], top_p: 1.5, seed: '1', stop: '' };
  expect((await api.post('/v1/chat/completions', request)).status).toBe(200);
  expect(model.sent(0)).not.toMatch(/top_p|seed|stop/);
});

test("vendor options add up, the agent's last, and are the operator's alone", async () => {
  const { api, model } = await world([{ text: 'ok' }], {
    models: {
      'chat/*': { options: { route: { a: 1, b: 1 }, tier: 'flex' } },
      'chat/m': { options: { route: { b: 2 } } },
    },
    agents: { quick: { providerOptions: { chat: { tier: 'priority' }, anthropic: { other: true } } } },
  });
  await api.chat();
  const { run_id } = await api.chat({ agent: 'quick' });
  expect(model.requests.map(({ body }) => [body.route, body.tier, body.other])).toEqual([
    [{ a: 1, b: 2 }, 'flex', undefined],
    [{ a: 1, b: 2 }, 'priority', undefined],
  ]);
  expect(JSON.stringify([await api.get(`/runs/${run_id}`), await api.get('/agents')])).not.toContain('priority');
  for (const field of ['providerOptions', 'options']) {
    expect((await api.post('/chat', { message: 'Hi', [field]: { chat: {} } })).status).toBe(400);
  }
});

test.each([
  ['words', 'Some words here. '.repeat(2000), 4000, ['prompt_cut']],
  ['Chinese', '你好世界'.repeat(5000), 4000, ['prompt_cut']],
  ['words that were all read', 'Some words here. '.repeat(2000), 6100, []],
  ['text that takes few tokens', `a${' '.repeat(40)}`.repeat(1000), 2000, []],
  ['a placeholder for a count', 'Some words here. '.repeat(2000), 1, []],
])('a prompt of %s, and whether it was cut', async (_, message, prompt, codes) => {
  const { api } = await world([{ text: 'ok', usage: { prompt } }]);
  expect(codesIn(await api.chat({ message }))).toEqual(codes);
});

test('after a cut, the run compacts', async () => {
  const { api, model } = await world([{ calls: [call('current_time')], usage: { prompt: 2048 } }, { text: 'ok' }]);
  const messages = ['user', 'assistant', 'user'].map((role, at) => ({
    role,
    content: at < 2 ? 'old words '.repeat(2000) : 'Now?',
  }));
  expect(codesIn(await api.chat({ messages }))).toEqual(['prompt_cut', 'compacted']);
  expect(model.sent(-1)).not.toContain('old words');
});

const LEAKED = '<function=work>\n<parameter=n>\n3\n</parameter>\n</function>\n</tool_call>';
const worker = () => spyTool('work', { parameters: { type: 'object', properties: { n: { type: 'integer' } } } });

test('a call that was left in the text runs, and leaves the text', async () => {
  const { tool, calls } = worker();
  const { api, model } = await world([{ text: ['One moment.\n', LEAKED] }, { text: 'ok' }], { tools: [tool] });
  const run = await api.chat();
  expect(calls.map(({ args }) => args)).toEqual([{ n: 3 }]);
  expect(visible(run.steps, 'text').map(({ content }) => content)).toEqual(['One moment.', 'ok']);
  expect(model.sent(1)).not.toContain('<function');
  expect((await api.get(`/runs/${run.run_id}`)).steps).toEqual(run.steps);
});

test.each([
  ['quoted', { text: `Like this:\n\`\`\`\n${LEAKED}\n\`\`\`` }, {}, []],
  ['cut short', { text: LEAKED, finish: 'length' }, {}, []],
  ['made with tools off', { text: LEAKED }, { tool_choice: 'none' }, []],
  ['of an unknown tool', { text: LEAKED.replace('work', 'other') }, {}, ['unread_call']],
])('a call that is %s does not run', async (_, turn, request, codes) => {
  const { tool, calls } = worker();
  const run = await (await world([turn], { tools: [tool] })).api.chat(request);
  expect([calls, run.content, codesIn(run)]).toEqual([[], turn.text, codes]);
});

test('reasoning with only its closing tag leaves the answer and the history', async () => {
  const { api } = await world([{ text: ['Blue will do.\n</th', 'ink>\n\nBlue.'] }]);
  const run = await api.chat();
  expect([run.content, run.messages[0].content]).toEqual(['Blue.', 'Blue.']);
  expect(visible(run.steps, 'thinking')).toMatchObject([{ content: 'Blue will do.', status: 'done' }]);
});

test('a name that is spelt nearly right is mended, unless it is the name of a tool that is not on offer', async () => {
  const tools = ['shop.find', 'find'].map((name) => spyTool(name).tool);
  const { api, model } = await world(
    [{ calls: [call('Shop_Find<|channel|>commentary', '"{\\"a\\":1}"'), call('find')] }, { text: 'ok' }],
    { tools },
  );
  const { steps } = await api.chat({ tools: ['shop.find'] });
  expect(resultsIn(steps)).toMatchObject([
    { name: 'shop.find', success: true },
    { name: 'find', code: 'unknown_tool' },
  ]);
  expect(model.requests[1].body.messages[1].tool_calls[0].function).toEqual({
    name: 'shop__find',
    arguments: '{"a":1}',
  });
});
