import { HttpAgent } from '@ag-ui/client';
import * as ai from 'ai';
import { expect, test } from 'vitest';
import { askingTool, PAY, WHERE } from '../../helpers/questions.js';
import { call } from '../../helpers/tools.js';
import { uiChat } from '../../helpers/ui-chat.js';
import { world } from '../../helpers/world.js';

const ANSWERS = [
  { action: 'accept', content: { city: 'Oslo', nights: 1 } },
  { action: 'cancel' },
  { action: 'decline' },
  { action: 'accept' },
];

async function asking(fields) {
  const tools = [askingTool([WHERE, WHERE, PAY, PAY], fields).tool];
  const { api, model } = await world([{ calls: [call('book')] }, { text: 'Booked' }], { tools, agents: { a: {} } });
  const told = () => model.requests.at(-1).body.messages.find(({ role }) => role === 'tool').content;
  const statuses = async () => (await api.get('/runs')).data.map(({ status }) => status);
  return { api, told, statuses };
}

test.each([false, true])(
  'AI SDK: each question is a request for approval, after one of its own: %s',
  async (approval) => {
    const { api, told, statuses } = await asking({ approval });
    const chat = uiChat(ai, api);
    const part = () => chat.lastMessage.parts.find(({ type }) => type === 'tool-book');
    const next = async (respond) => {
      const {
        approval: { id },
        toolCallId,
      } = part();
      await respond({ id, toolCallId });
      await expect
        .poll(() => chat.status === 'ready' && (part().approval.id !== id || part().providerExecuted))
        .toBe(true);
    };
    await chat.sendMessage({ text: 'Book' });
    if (approval) await next(({ id }) => chat.addToolApprovalResponse({ id, approved: true }));
    expect(part()).toMatchObject({ state: 'approval-requested', approval: { descriptor: WHERE } });
    const answered = structuredClone(chat.messages);
    Object.assign(answered[1].parts[1], { state: 'output-available', output: { city: 'Oslo' } });
    await next(({ toolCallId }) => chat.addToolOutput({ toolCallId, output: { city: 'Oslo' } }));

    // As after a lost response: it is shown the second question, and does not answer it.
    const again = uiChat(ai, api, { messages: answered });
    await again.sendMessage();
    expect(again.lastMessage.parts[1]).toMatchObject({
      state: 'approval-requested',
      approval: { id: part().approval.id },
    });

    await next(({ toolCallId }) => chat.addToolOutput({ toolCallId, state: 'output-error', errorText: 'Closed' }));
    expect(part().approval.descriptor).toEqual(PAY);
    for (const approved of [false, true]) await next(({ id }) => chat.addToolApprovalResponse({ id, approved }));
    expect(chat.lastMessage.parts.filter(({ state }) => state)).toMatchObject([
      { output: ANSWERS },
      { text: 'Booked' },
    ]);
    expect([JSON.parse(told()), await statuses()]).toEqual([ANSWERS, ['done']]);
  },
);

test('AG-UI: each question is an interrupt', async () => {
  const { api, told, statuses } = await asking();
  const agent = new HttpAgent({
    url: `${api.url}/ag-ui`,
    initialMessages: [{ id: 'u', role: 'user', content: 'Book' }],
  });
  const resume = (entry) =>
    agent.runAgent({ resume: [{ interruptId: agent.pendingInterrupts[0].id, status: 'resolved', ...entry }] });
  await agent.runAgent();
  expect(agent.pendingInterrupts).toMatchObject([
    { reason: 'input_required', message: 'Where to?', responseSchema: WHERE.schema },
  ]);
  await expect(resume({ payload: { city: 3 } })).rejects.toMatchObject({ status: 400 });
  await resume({ payload: { city: 'Oslo' } });
  await resume({ status: 'cancelled' });
  expect(agent.pendingInterrupts).toMatchObject([{ reason: 'confirmation', metadata: { url: PAY.url } }]);
  for (const approved of [false, true]) await resume({ payload: { approved } });
  expect(agent.messages.slice(-2)).toMatchObject([{ content: told() }, { content: 'Booked' }]);
  expect([JSON.parse(told()), await statuses()]).toEqual([ANSWERS, ['done']]);
});

test('Responses: the model is told that nobody can be asked', async () => {
  const { api, told } = await asking();
  const { body } = await api.post('/v1/responses', { model: 'a', input: 'Book' });
  expect([body.status, told()]).toEqual(['completed', expect.stringContaining('cannot be asked for in this chat')]);
});
