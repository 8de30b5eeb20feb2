import { HttpAgent } from '@ag-ui/client';
import { expect, test } from 'vitest';
import { png } from '../../helpers/documents.js';
import { call, never, spyTool } from '../../helpers/tools.js';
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

test.each([
  ['answer_withdrawn', [{ text: 'Hal', gapMs: 20, end: 'reset' }, { text: 'Whole' }]],
  ['provider_auth', [{ status: 401 }]],
])('%s is a RUN_ERROR', async (code, script) => {
  const { api } = await world(script);
  const { agent, events } = agentFor(api);
  await agent.runAgent();
  expect([events[0].type, events.at(-1)]).toMatchObject(['RUN_STARTED', { type: 'RUN_ERROR', code }]);
  expect(JSON.stringify(events)).not.toContain('Whole');
});

test('a refusal has its status, and a RUN_ERROR for a body', async () => {
  const { api } = await world(undefined, { agents: { helper: { locked: ['tools'] } } });
  await expect(
    agentFor(api).agent.runAgent({ tools: [locate], forwardedProps: { agent: 'helper' } }),
  ).rejects.toMatchObject({ status: 403, payload: { type: 'RUN_ERROR', code: 'field_locked' } });
  expect((await api.post('/ag-ui', '{')).body).toMatchObject({ type: 'RUN_ERROR', code: 'invalid_json' });
});
