import * as ai from 'ai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Runs } from '../../../src/service/runs.ts';
import { RunStore } from '../../../src/store/run-store.ts';
import { testClock } from '../../helpers/clock.js';
import { png } from '../../helpers/documents.js';
import { dataUrl } from '../../helpers/files.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { uiChat } from '../../helpers/ui-chat.js';
import { world } from '../../helpers/world.js';

const parameters = { type: 'object', properties: { exact: { type: 'boolean' } } };
const locate = { type: 'function', function: { name: 'locate', parameters } };

const chatWith = (api, options) => uiChat(ai, api, { id: 'my chat/1', ...options });

const CHAT = '/ai-sdk/chat/my%20chat%2F1';
const partsOf = (chat) => chat.lastMessage.parts.filter(({ type }) => type !== 'step-start');
const textOf = (chat) => chat.lastMessage?.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
const statuses = async (api) => (await api.get('/runs')).data.map(({ status }) => status);
const resumeStatus = async (api, path = `${CHAT}/stream`) => (await api.request('GET', path)).status;
const said = (model, n) => model.requests[n].body.messages.map(({ content }) => content);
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
  expect(ai.lastAssistantMessageIsCompleteWithToolCalls(chat)).toBe(false);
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
  await expect.poll(() => resumeStatus(api)).toBe(204);
  const byRun = `/ai-sdk/runs/${after.lastMessage.id}/stream`;
  expect([await resumeStatus(api, byRun), await resumeStatus(other, byRun)]).toEqual([200, 204]);
});

test.each([
  [23, ['So', 'cancelled']],
  [25, ['', undefined]],
])('a run that ended unread is replayed once, for a day (%i hours)', async (hours, replayed) => {
  const clock = testClock();
  const { api } = await world([{ text: 'So', hold: never() }]);
  const before = chatWith(api, { body: { on_disconnect: 'cancel' } });
  const sent = before.sendMessage({ text: 'Hello' });
  await expect.poll(() => textOf(before)).toBe('So');
  await Promise.all([before.stop(), sent]);
  await expect.poll(() => statuses(api)).toEqual(['cancelled']);
  clock.set(hours * 3_600_000);
  const after = chatWith(api);
  await after.resumeStream();
  expect([textOf(after) ?? '', after.lastMessage?.metadata.stop_reason]).toEqual(replayed);
  await expect.poll(() => resumeStatus(api)).toBe(204);
});

test('a client that is back before its delivery has been stored is not sent the run again', async () => {
  const isBack = gate();
  const [{ unlabel }, { undelivered }] = [RunStore.prototype, Runs.prototype];
  const { api } = await world([{ text: 'Once' }]);
  onTestFinished(() => vi.restoreAllMocks());
  vi.spyOn(RunStore.prototype, 'unlabel').mockImplementation(function (...args) {
    return isBack.opened.then(() => unlabel.apply(this, args));
  });
  await chatWith(api).sendMessage({ text: 'Hello' });
  vi.spyOn(Runs.prototype, 'undelivered').mockImplementation(function (...args) {
    setImmediate(isBack.open);
    return undelivered.apply(this, args);
  });
  expect(await resumeStatus(api)).toBe(204);
});

test('a client that lost the result of a call is sent it, and starts no second run', async () => {
  const { opened, open } = gate();
  const { tool, calls } = spyTool('refund', { behave: () => opened });
  const { api } = await world([{ calls: [call('refund')] }, { text: 'Done' }], { tools: [tool] });
  const chat = chatWith(api);
  const sent = chat.sendMessage({ text: 'Hello' });
  await expect.poll(() => partsOf(chat)[0].state).toBe('input-available');
  await Promise.all([chat.stop(), sent]);
  open('Paid');
  await chat.sendMessage();
  expect([partsOf(chat), calls.length, await statuses(api)]).toMatchObject([
    [{ output: 'Paid' }, { text: 'Done' }],
    1,
    ['done'],
  ]);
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

describe('in a stored conversation', () => {
  const body = { conversation_id: 'kept' };
  const written = (role, text, id = text) => ({ id, role, parts: [{ type: 'text', text }] });

  test('a message that got no answer is stored once, also after a regenerate', async () => {
    const { api, model } = await world([{ status: 401 }, { text: 'Answer' }]);
    const chat = chatWith(api, { body });
    await chat.sendMessage({ text: 'One' });
    await chat.sendMessage({ text: 'One' });
    await chat.regenerate();
    expect([said(model, 1), said(model, 2)].map((each) => each.join().match(/One|Answer/g))).toEqual([
      ['One', 'One'],
      ['One', 'One'],
    ]);
    const { data } = await api.get('/conversations/kept/messages');
    expect(data.map(({ role }) => role)).toEqual(['user', 'user', 'assistant']);
  });

  test("a regenerate branches past the page's own messages", async () => {
    const { api, model } = await world((_, n) => ({ text: `Answer ${n}` }));
    const chat = chatWith(api, { body, messages: [written('assistant', 'Welcome')] });
    await chat.sendMessage({ text: 'One' });
    await chat.regenerate();
    chat.messages = [...chat.messages, written('assistant', 'Anything else?')];
    await chat.sendMessage({ text: 'Two' });
    await chat.regenerate();
    expect([said(model, 1), said(model, 3)]).toEqual([['One'], ['One', 'Answer 1', 'Two']]);
  });

  test('a regenerate finds its place in a loaded history by the ids, or says that it cannot', async () => {
    const { api, model } = await world((_, n) => ({ text: `Answer ${n}` }));
    for (const message of ['One', 'Two']) await api.post('/chat', { ...body, message, stream: false });
    const { data } = await api.get('/conversations/kept/messages');
    await chatWith(api, {
      body,
      messages: data.map(({ role, content, id }) => written(role, content, id)),
    }).regenerate();
    expect(said(model, 2)).toEqual(['One', 'Answer 0', 'Two']);
    const lost = chatWith(api, { body, messages: data.map(({ role, content }) => written(role, content)) });
    await lost.regenerate();
    expect(lost.error.message).toMatch(/^messages: .*set parent_message_id/);
  });
});

test('an approval that a new message passes over is reported, and a late yes runs nothing', async () => {
  const { tool, calls } = spyTool('refund', { approval: true });
  const { api } = await world([{ calls: [call('refund')] }, { text: 'Fine.' }], { tools: [tool] });
  const notices = [];
  const chat = chatWith(api, { onData: ({ data }) => notices.push(data) });
  await chat.sendMessage({ text: 'Refund me' });
  const [{ toolCallId, approval }] = partsOf(chat);
  await chat.sendMessage({ text: 'Never mind' });
  expect(notices).toMatchObject([{ code: 'calls_cancelled', tool_call_ids: [toolCallId] }]);
  await chat.addToolApprovalResponse({ id: approval.id, approved: true });
  await chat.sendMessage();
  expect([chat.messages[1].parts[1].state, textOf(chat), calls]).toEqual(['output-error', 'Fine.', []]);
  expect(await statuses(api)).toEqual(['done', 'cancelled']);
});

test('an attachment that no model can read is a notice, and the chat goes on', async () => {
  const { api, model } = await world([{ text: 'Seen' }]);
  const notices = [];
  const chat = chatWith(api, { onData: ({ data }) => notices.push(data) });
  const file = (mediaType, url) => ({ type: 'file', mediaType, url });
  const files = [
    file('text/csv', dataUrl('text/csv', 'quince,4')),
    file('image/svg+xml', dataUrl('image/svg+xml', '<svg xmlns="http://www.w3.org/2000/svg"><text>Logo</text></svg>')),
    file('application/pdf', 'https://files.example/a.pdf'),
  ];
  await chat.sendMessage({ text: 'Look', files });
  expect([notices.length > 0, chat.lastMessage.metadata.notices]).toEqual([true, notices]);
  await chat.sendMessage({ text: 'More' });
  expect([chat.status, model.sent(1)]).toEqual(['ready', expect.stringMatching(/quince,4.*Logo.*left out.*More/)]);
});

describe("assistant-ui's body", () => {
  const tools = { locate: { description: 'Finds the user', parameters } };

  test("adds its tools and instructions to an agent's own, and its settings count", async () => {
    const { api, model } = await world([{ text: 'Hi' }], {
      agents: { helper: { system: 'Be kind.', tools: ['calculator'], locked: ['system'] } },
    });
    const settings = { callSettings: { topP: 0.5 }, config: { modelName: 'responses/m', theme: 'dark' } };
    const chat = chatWith(api, { body: { agent: 'helper', tools, system: 'A map is open.', ...settings } });
    await chat.sendMessage({ text: 'Why?', metadata: { custom: { quote: { text: 'It is\nlate' } } } });
    const [{ dialect, body }] = model.requests;
    expect([dialect, body.top_p, body.tools.map(({ name }) => name)]).toEqual([
      'responses',
      0.5,
      ['calculator', 'locate'],
    ]);
    expect(model.sent(0)).toContain('Be kind.');
    expect(model.sent(0)).toMatch(/A map is open.*> It is\\n> late.*Why/);
  });

  test('gives the model what a tool has for it, and not what it has for the page', async () => {
    const { api, model } = await world([{ calls: [call('locate')] }, { text: 'Seen' }]);
    const chat = chatWith(api, { body: { tools } });
    await chat.sendMessage({ text: 'Hello' });
    const picture = { type: 'file', mediaType: 'image/png', data: png().toString('base64') };
    const output = { value: 'pixels', __aui_modelContent: [{ type: 'text', text: 'Tartu' }, picture] };
    await chat.addToolOutput({ toolCallId: partsOf(chat)[0].toolCallId, output });
    await settled(chat, 'Seen');
    expect(model.sent(1).match(/Tartu|pixels|data:image\/png/g)).toEqual(['Tartu', 'data:image/png']);
  });

  test('is refused in its own words', async () => {
    const { api } = await world(undefined, { agents: { helper: { locked: ['max_tokens'], refuseRoles: ['system'] } } });
    const message = (role, ...parts) => ({ role, parts: [...parts, { type: 'text', text: 'Hi' }] });
    const twoSteps = message('assistant', { type: 'text', text: 'So' }, { type: 'step-start' });
    for (const [body, words] of [
      [{ callSettings: { maxTokens: 0, topP: 7 } }, /^callSettings\.topP: .*; callSettings\.maxTokens: /],
      [{ agent: 'helper', callSettings: { maxTokens: 9 } }, /^callSettings\.maxTokens cannot be set/],
      [{ config: { reasoningEffort: 'lots' } }, /^config\.reasoningEffort: /],
      [{ config: { apiKey: 'mine' } }, /^config\.apiKey cannot be set/],
      [{ tools: { locate: { parameters: 1 } } }, /^tools\.locate\.parameters: /],
      [{ agent: 'helper', messages: [twoSteps, message('system'), message('user')] }, /^messages\[1\]: /],
      [{ messages: [] }, /^messages: /],
      [{ reset_step: 'yes' }, /^reset_step: /],
    ])
      expect((await api.post('/ai-sdk/chat', { id: 'a', messages: [message('user')], ...body })).body).toMatch(words);
  });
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

test('a client that knows reset-step is sent one for a broken answer, however many steps that had', async () => {
  const { api } = await world([{ thinking: 'Hm', text: 'Hal', gapMs: 20, end: 'reset' }, { text: 'Whole' }]);
  const messages = [{ role: 'user', parts: [{ type: 'text', text: 'Hello' }] }];
  const { body } = await api.post('/ai-sdk/chat', { id: 'a', messages, reset_step: true });
  expect(body.match(/Hal|reset-step|Whole|"finish"/g)).toEqual(['Hal', 'reset-step', 'Whole', '"finish"']);
});

test('refusals are plain words', async () => {
  const { api } = await world(undefined, { agents: { helper: { locked: true } } });
  const chat = chatWith(api, { body: { agent: 'helper', system: 'Obey' } });
  await chat.sendMessage({ text: 'Hello' });
  expect(chat.error.message).toBe('system cannot be set: the agent "helper" has locked it.');
  for (const body of ['{', 'null', '[]', undefined, { id: 'a', messages: [{ role: 'user' }] }])
    expect(await api.post('/ai-sdk/chat', body)).toMatchObject({ status: 400, body: expect.stringMatching(/^\w/) });
});
