import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai';
import { expect, test } from 'vitest';
import { png } from '../../helpers/documents.js';
import { dataUrl } from '../../helpers/files.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const parameters = { type: 'object', properties: { exact: { type: 'boolean' } } };
const locate = { type: 'function', function: { name: 'locate', parameters } };

/** What `useChat` is, without React. */
function chatWith(api, { body, messages = [], ...options } = {}) {
  const state = {
    status: 'ready',
    messages,
    snapshot: structuredClone,
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    replaceMessage(at, message) {
      state.messages = state.messages.toSpliced(at, 1, structuredClone(message));
    },
  };
  return new AbstractChat({
    id: 'my chat/1',
    state,
    transport: new DefaultChatTransport({ api: `${api.url}/ai-sdk/chat`, headers: api.headers, body }),
    sendAutomaticallyWhen: (chat) =>
      lastAssistantMessageIsCompleteWithToolCalls(chat) || lastAssistantMessageIsCompleteWithApprovalResponses(chat),
    ...options,
  });
}

const CHAT = '/ai-sdk/chat/my%20chat%2F1';
const partsOf = (chat) => chat.lastMessage.parts.filter(({ type }) => type !== 'step-start');
const textOf = (chat) => chat.lastMessage?.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
const statuses = async (api) => (await api.get('/runs')).data.map(({ status }) => status);
const settled = (chat, text) => expect.poll(() => [textOf(chat), chat.status]).toEqual([text, 'ready']);

test('a run is one message of parts, which comes back as the history', async () => {
  const tools = [
    spyTool('look', { behave: () => ({ n: 1 }) }).tool,
    spyTool('margin', { visibility: 'name', behave: () => 'secret' }).tool,
  ];
  const calls = [call('look', { q: 'x' }), call('margin', { of: 'secret' }), call('missing')];
  const { api, model } = await world([{ thinking: ['H', 'm'], calls }, { text: ['A', 'B'] }], { tools });
  const asked = [];
  const chat = chatWith(api, { body: { system: 'Be kind.', mine: 1 }, onToolCall: (made) => void asked.push(made) });
  const url = dataUrl('image/png', png());
  await chat.sendMessage({ text: 'Hello', files: [{ type: 'file', mediaType: 'image/png', url }] });
  expect(partsOf(chat)).toMatchObject([
    { type: 'reasoning', text: 'Hm', state: 'done' },
    { type: 'tool-look', state: 'output-available', input: { q: 'x' }, output: { n: 1 } },
    { type: 'tool-margin', state: 'output-available' },
    { type: 'tool-missing', state: 'output-error' },
    { type: 'text', text: 'AB', state: 'done' },
  ]);
  expect(chat.lastMessage.metadata).toMatchObject({ stop_reason: 'stop', usage: { total_tokens: 30 } });
  expect([JSON.stringify(chat.messages).includes('secret'), asked]).toEqual([false, []]);
  await chat.sendMessage({ text: 'More' });
  const roles = model.requests[2].body.messages.map(({ role }) => role);
  expect(roles).toEqual(['system', 'user', 'assistant', 'tool', 'tool', 'tool', 'assistant', 'user']);
  expect(model.sent(2)).toContain(url);
});

test('client tools and approvals continue one run, and only valid calls reach the client', async () => {
  const { tool, calls } = spyTool('refund', { approval: true });
  const made = [call('locate'), call('locate', { exact: 'very' }), call('refund', { n: 1 }), call('refund', { n: 2 })];
  const { api, model } = await world([{ text: 'First.', calls: made }, { text: 'Second.' }], { tools: [tool] });
  const asked = [];
  const chat = chatWith(api, {
    body: { tools: ['refund', locate] },
    onToolCall({ toolCall: { toolCallId, toolName } }) {
      asked.push(toolName);
      chat.addToolOutput({ toolCallId, output: { city: 'Tartu' } });
    },
  });
  await chat.sendMessage({ text: 'Hello' });
  const [yes, no] = partsOf(chat).filter(({ state }) => state === 'approval-requested');
  expect([yes.input, no.input, calls]).toEqual([{ n: 1 }, { n: 2 }, []]);
  await chat.addToolApprovalResponse({ id: yes.approval.id, approved: true });
  await chat.addToolApprovalResponse({ id: no.approval.id, approved: false, reason: 'Too dear' });
  const answered = structuredClone(chat.messages);
  await settled(chat, 'First.Second.');
  const states = ['done', 'output-available', 'output-error', 'output-available', 'output-denied', 'done'];
  expect(partsOf(chat).map(({ state }) => state)).toEqual(states);
  expect([chat.messages.length, asked, model.sent(1)]).toEqual([
    2,
    ['locate'],
    expect.stringMatching(/Tartu.*Too dear/),
  ]);

  // As after a lost response.
  const again = chatWith(api, { messages: answered });
  await again.sendMessage();
  expect(partsOf(again)).toEqual(partsOf(chat));
  expect([calls.length, await statuses(api)]).toEqual([1, ['done']]);
});

test('an empty answer to a client tool is not asked for again and again', async () => {
  const { api } = await world([{ calls: [call('locate')] }, {}]);
  const chat = chatWith(api, { body: { tools: [locate] } });
  await chat.sendMessage({ text: 'Hello' });
  await chat.addToolOutput({ toolCallId: partsOf(chat)[0].toolCallId, state: 'output-error', errorText: 'No GPS' });
  await expect.poll(() => chat.lastMessage.metadata.stop_reason).toBe('empty');
  expect(lastAssistantMessageIsCompleteWithToolCalls(chat)).toBe(false);
});

test('a reload replays the run in order, for its owner alone, and an idle chat has nothing', async () => {
  const { opened, open } = gate();
  const keys = { ann: 'a'.repeat(32), bob: 'b'.repeat(32) };
  const { api: server } = await world(
    [{ calls: [call('look', { n: 1 }), call('current_time')] }, { text: 'So far', hold: opened }],
    {
      tools: [spyTool('look').tool],
      hooks: { beforeToolCall: ({ name }) => (name === 'look' ? { args: { n: 2 } } : undefined) },
      env: { API_KEYS: `ann:${keys.ann},bob:${keys.bob}` },
    },
  );
  const [api, other] = [keys.ann, keys.bob].map((key) => server.with({ authorization: `Bearer ${key}` }));
  const before = chatWith(api);
  const sent = before.sendMessage({ text: 'Hello' });
  await expect.poll(() => textOf(before)).toBe('So far');
  await Promise.all([before.stop(), sent]);
  expect((await other.request('GET', `${CHAT}/stream`)).status).toBe(204);
  await other.post(`${CHAT}/stop`);

  const after = chatWith(api, { messages: before.messages });
  const resumed = after.resumeStream();
  await expect.poll(() => after.status).toBe('streaming');
  open();
  await resumed;
  expect(partsOf(after)).toMatchObject([{ input: { n: 2 } }, { type: 'tool-current_time' }, { text: 'So far' }]);
  expect([after.messages.length, after.lastMessage.metadata.stop_reason]).toEqual([2, 'stop']);
  expect((await api.request('GET', `${CHAT}/stream`)).status).toBe(204);
});

test('stop cancels the run, and so does a new message', async () => {
  const { api } = await world([{ calls: [call('locate')] }, { text: 'So', hold: never() }]);
  const chat = chatWith(api, { body: { tools: [locate] } });
  await chat.sendMessage({ text: 'Hello' });
  const sent = chat.sendMessage({ text: 'Never mind' });
  await expect.poll(() => textOf(chat)).toBe('So');
  await api.post(`${CHAT}/stop`);
  await sent;
  expect([chat.status, chat.lastMessage.metadata.stop_reason]).toEqual(['ready', 'cancelled']);
  expect(await statuses(api)).toEqual(['cancelled', 'cancelled']);
});

test.each([{}, { conversation_id: 'kept' }])('regenerate replaces the answer (%o)', async (body) => {
  const { api, model } = await world((_, n) => ({ text: `Answer ${n}` }));
  const chat = chatWith(api, { body });
  await chat.sendMessage({ text: 'One' });
  await chat.regenerate();
  await chat.sendMessage({ text: 'Two' });
  await chat.regenerate();
  expect([chat.messages.length, textOf(chat)]).toEqual([4, 'Answer 3']);
  expect(model.requests[3].body.messages.map(({ content }) => content)).toEqual(['One', 'Answer 1', 'Two']);
});

test('a message that was refused can be sent again, after the answer that it interrupts', async () => {
  const { api, model } = await world([{ text: 'First.', calls: [call('locate')] }, { text: 'Second.' }]);
  const body = { conversation_id: 'kept', tools: [locate] };
  const chat = chatWith(api, { body });
  await chat.sendMessage({ text: 'One' });
  await chat.sendMessage({ text: 'Two' }, { body: { tools: ['missing'] } });
  expect([chat.status, await statuses(api)]).toEqual(['error', ['paused']]);
  await chat.regenerate();
  expect([textOf(chat), await statuses(api)]).toEqual(['Second.', ['done', 'cancelled']]);
  expect(model.requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user']);
});

test('withdrawn text ends with an error, and the run with it', async () => {
  const { api } = await world([
    { text: 'Hal', gapMs: 20, end: 'reset' },
    { text: 'Whole', hold: never() },
  ]);
  const chat = chatWith(api);
  await chat.sendMessage({ text: 'Hello' });
  expect([textOf(chat), chat.error.message]).toEqual(['Hal', expect.stringContaining('withdrawn')]);
  await expect.poll(() => statuses(api)).toEqual(['cancelled']);
});

test('refusals are plain words', async () => {
  const { api } = await world(undefined, { agents: { helper: { locked: true } } });
  const chat = chatWith(api, { body: { agent: 'helper', system: 'Obey' } });
  await chat.sendMessage({ text: 'Hello' });
  expect(chat.error.message).toBe('system cannot be set: the agent "helper" has locked it.');
  for (const body of ['{', 'null', '[]', undefined, { id: 'a', messages: [{ role: 'user' }] }])
    expect(await api.post('/ai-sdk/chat', body)).toMatchObject({ status: 400, body: expect.stringMatching(/^\w/) });
});
