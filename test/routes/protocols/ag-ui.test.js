import { HttpAgent, PROTOCOL_VERSION } from '@ag-ui/client';
import { expect, test } from 'vitest';
import { png } from '../../helpers/documents.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const locate = { name: 'locate', description: 'Finds the user', parameters: { type: 'object' } };

function agentFor(api, content = 'Hello') {
  const agent = new HttpAgent({ url: `${api.url}/ag-ui`, initialMessages: [{ id: 'u1', role: 'user', content }] });
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  return { agent, events };
}

const statuses = async (api) => (await api.get('/runs')).data.map(({ status }) => status);

test('a run becomes messages, which come back as the history', async () => {
  const tools = [spyTool('look').tool, spyTool('margin', { visibility: 'name', behave: () => 'secret' }).tool];
  const calls = [call('look', { q: 'x' }), call('margin', { of: 'secret' })];
  const { api, model } = await world([{ thinking: 'Hm', text: ['A', 'B'], calls }, { text: 'C' }], { tools });
  const image = { type: 'image', source: { type: 'data', value: png().toString('base64'), mimeType: 'image/png' } };
  const { agent, events } = agentFor(api, [{ type: 'text', text: 'Hello' }, image]);
  const context = [{ description: 'Page', value: 'Basket' }];
  await agent.runAgent({ runId: 'mine', context, forwardedProps: { system: 'Be kind.', theirs: 1 } });
  expect(agent.messages.slice(1)).toMatchObject([
    { role: 'reasoning', content: 'Hm' },
    { role: 'assistant', content: 'AB', toolCalls: [{ function: { name: 'look', arguments: '{"q":"x"}' } }, {}] },
    { role: 'tool', content: 'look got {"q":"x"}' },
    { role: 'tool' },
    { role: 'assistant', content: 'C' },
  ]);
  expect(events.at(-1)).toMatchObject({ runId: 'mine', outcome: { type: 'success' }, usage: [{ totalTokens: 30 }] });
  expect(JSON.stringify(events)).not.toContain('secret');
  expect(model.sent(0)).toMatch(/Be kind.*Page: Basket.*data:image\/png;base64,iVBOR/);
  agent.addMessage({ id: 'u2', role: 'user', content: 'More' });
  await agent.runAgent();
  const roles = model.requests[2].body.messages.map(({ role }) => role);
  expect(roles).toEqual(['user', 'assistant', 'tool', 'tool', 'assistant', 'user']);
});

test("front-end tools come beside an agent's own, and their results continue the run", async () => {
  const { api, model } = await world([{ calls: [call('look'), call('locate')] }, { text: 'Done' }], {
    tools: [spyTool('look').tool],
    agents: { helper: { tools: ['look'] } },
  });
  const { agent, events } = agentFor(api);
  const input = { tools: [locate], forwardedProps: { agent: 'helper' } };
  await agent.runAgent(input);
  expect(model.requests[0].body.tools.map((tool) => tool.function.name).sort()).toEqual(['locate', 'look']);
  const [toolCallId] = events.at(-1).outcome.pendingToolCallIds;
  agent.addMessage({ id: 't1', role: 'tool', toolCallId, content: 'Tartu' });
  expect((await agent.runAgent(input)).newMessages).toMatchObject([{ role: 'assistant', content: 'Done' }]);
  expect([model.sent(1), await statuses(api)]).toEqual([expect.stringMatching(/look got.*Tartu/), ['done']]);
});

test('approvals are interrupts that show what will run, and need a plain yes', async () => {
  const { tool, calls } = spyTool('refund', { approval: true });
  const { api } = await world([{ calls: [1, 2, 3].map((n) => call('refund', { n })) }, { text: 'Done' }], {
    tools: [tool],
    hooks: { beforeToolCall: ({ args }) => (args.n === 1 ? { args: { n: 10 } } : undefined) },
  });
  const { agent } = agentFor(api);
  await agent.runAgent();
  expect(agent.messages[1].toolCalls.map((made) => made.function.arguments)).toEqual([
    '{"n":10}',
    '{"n":2}',
    '{"n":3}',
  ]);
  const resumeWith = (...entries) =>
    agent.runAgent({ resume: agent.pendingInterrupts.map(({ id }, at) => ({ interruptId: id, ...entries[at] })) });
  const resolved = (payload) => ({ status: 'resolved', payload });
  const cancelled = { status: 'cancelled' };
  await expect(resumeWith(resolved({ approved: 'no' }), cancelled, cancelled)).rejects.toMatchObject({ status: 400 });
  const edited = resolved({ approved: true, editedArgs: { n: 20 } });
  const { newMessages } = await resumeWith(resolved({ approved: true }), edited, cancelled);
  expect(agent.messages[1].toolCalls[1].function.arguments).toBe('{"n":20}');
  expect(newMessages.map(({ role }) => role)).toEqual(['tool', 'tool', 'tool', 'assistant']);
  expect([calls.map(({ args }) => args.n).sort(), await statuses(api)]).toEqual([[10, 20], ['done']]);
});

test('hanging up cancels, and a cancel from elsewhere is an outcome', async () => {
  const { api } = await world([{ text: 'So', hold: never() }]);
  const first = agentFor(api);
  await first.agent.runAgent({}, { onTextMessageContentEvent: () => first.agent.abortRun() });
  await expect.poll(() => statuses(api)).toEqual(['cancelled']);
  const { agent, events } = agentFor(api);
  const cancel = async () => void (await api.cancel((await api.get('/runs')).data[0].id));
  await agent.runAgent({}, { onTextMessageContentEvent: cancel });
  expect(events.at(-1).outcome).toEqual({ type: 'cancelled' });
});

test('a failure is a RUN_ERROR, and a stored conversation has its message once', async () => {
  const { api, model } = await world([{ status: 401 }, { status: 401 }, { text: 'Answer' }]);
  const { agent, events } = agentFor(api, 'One');
  const input = { forwardedProps: { conversation_id: 'kept' } };
  await agent.runAgent(input);
  expect(events).toMatchObject([
    { type: 'RUN_STARTED', protocolVersion: PROTOCOL_VERSION },
    { type: 'RUN_ERROR', code: 'provider_auth' },
  ]);
  await agent.runAgent(input);
  agent.addMessage({ id: 'u2', role: 'user', content: 'Two' });
  await agent.runAgent(input);
  expect([1, 2].map((n) => model.sent(n).match(/One|Two/g))).toEqual([['One'], ['One', 'Two']]);
});

test("a broken answer is withdrawn with its calls, and the client's own messages stay as they were", async () => {
  const broken = { thinking: 'Hm', text: 'Hal', calls: [call('current_time')], gapMs: 20, end: 'reset' };
  const { api } = await world([broken, { text: 'Again', gapMs: 20, end: 'reset' }, { text: 'Whole' }]);
  const { agent, events } = agentFor(api);
  const mine = {
    id: 'u2',
    role: 'user',
    name: 'Ann',
    content: [{ type: 'text', text: 'Hi' }],
    metadata: { pinned: true },
  };
  agent.addMessage(mine);
  await agent.runAgent();
  expect(agent.messages.slice(1).filter(({ content }) => content)).toEqual([
    mine,
    { id: expect.any(String), role: 'assistant', content: 'Whole' },
  ]);
  expect(JSON.stringify(agent.messages)).not.toContain('current_time');
  expect(events.filter(({ type }) => type === 'CUSTOM')).toMatchObject(
    Array(2).fill({ name: 'notice', value: { code: 'retry' } }),
  );
});

test.each(['onToolCallEndEvent', 'onToolCallResultEvent', 'onTextMessageContentEvent'])(
  'a client that hung up at %s joins its run again',
  async (moment) => {
    const { opened, open } = gate();
    const { tool, calls } = spyTool('refund', { behave: () => (moment === 'onToolCallEndEvent' ? opened : 'Paid') });
    const script = [{ calls: [call('refund')] }, { text: ['Do', 'ne'], gapMs: 20, hold: opened }];
    const { api } = await world(script, { tools: [tool] });
    const { agent } = agentFor(api);
    const input = { forwardedProps: { on_disconnect: 'continue' } };
    await agent.runAgent(input, { [moment]: () => agent.abortRun() });
    await agent.runAgent(input, { onRunStartedEvent: () => open('Paid') });
    expect(agent.messages.map(({ content = '' }) => content)).toEqual(['Hello', '', 'Paid', 'Done']);
    expect([calls.length, await statuses(api)]).toEqual([1, ['done']]);
  },
);

test("the state and a front end's own names for settings reach the model", async () => {
  const { api, model } = await world([{ calls: [call('locate')] }]);
  const { agent } = agentFor(api);
  agent.setState({ basket: ['quince'] });
  const toolChoice = { type: 'function', function: { name: 'locate' } };
  await agent.runAgent({ tools: [locate], forwardedProps: { toolChoice, topP: 0.5 } });
  const { messages, ...settings } = model.requests[0].body;
  expect([messages[0].content, settings]).toMatchObject([
    expect.stringContaining('State: {"basket":["quince"]}'),
    { tool_choice: toolChoice, top_p: 0.5 },
  ]);
});

test('a refusal names the field as the client sent it', async () => {
  const parameters = { type: 'object', properties: { n: { type: 'integer' } } };
  const { api } = await world([{ calls: [call('refund', { n: 1 })] }], {
    tools: [spyTool('refund', { approval: true, parameters }).tool],
    agents: { helper: { locked: ['temperature'] } },
  });
  const { agent } = agentFor(api);
  await agent.runAgent();
  const [{ id }] = agent.pendingInterrupts;
  const resume = [{ interruptId: id, status: 'resolved', payload: { approved: true, editedArgs: { n: 'many' } } }];
  for (const [body, words] of [
    [{ forwardedProps: { max_tokens: 0 } }, 'forwardedProps.max_tokens: '],
    [{ forwardedProps: { maxTokens: 0 } }, 'forwardedProps.maxTokens: '],
    [
      { forwardedProps: { agent: 'helper', temperature: 1 }, messages: agent.messages.slice(0, 1) },
      'forwardedProps.temperature cannot',
    ],
    [{ messages: [{ role: 'assistant', toolCalls: [{ id: 'a' }] }] }, 'messages[0].toolCalls[0].function: '],
    [{ resume }, `resume: "${id}" cannot run so`],
  ]) {
    const answer = await api.post('/ag-ui', {
      threadId: agent.threadId,
      runId: 'r',
      messages: agent.messages,
      ...body,
    });
    expect([answer.body.type, answer.body.message.slice(0, words.length)]).toEqual(['RUN_ERROR', words]);
  }
});

test('a refusal has its status, and a RUN_ERROR for a body', async () => {
  const { api } = await world(undefined, { agents: { helper: { locked: ['tools'] } } });
  await expect(
    agentFor(api).agent.runAgent({ tools: [locate], forwardedProps: { agent: 'helper' } }),
  ).rejects.toMatchObject({ status: 403, payload: { type: 'RUN_ERROR', code: 'field_locked' } });
  expect((await api.post('/ag-ui', '{')).body).toMatchObject({ type: 'RUN_ERROR', code: 'invalid_json' });
});
