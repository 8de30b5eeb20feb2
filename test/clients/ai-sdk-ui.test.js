import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import { describe, expect, test } from 'vitest';
import { gate } from '../helpers/tools.js';
import { uiChat } from '../helpers/ui-chat.js';
import { BROKEN, crash, lastRun, NOTES, toolLoop, twoCharges, untilEnded } from './front-ends.js';
import { sharedServer } from './server.js';

const scripted = sharedServer();

const partsOf = (chat, type) => chat.lastMessage.parts.filter((part) => part.type.startsWith(type));
const textOf = (chat, type = 'text') =>
  partsOf(chat, type)
    .map(({ text }) => text)
    .join('');

describe.each([
  [6, ai6],
  [7, ai7],
])('ai %i', (_, ai) => {
  test('goes through a tool loop with an approval and an attachment', async () => {
    const server = scripted(toolLoop());
    const chat = uiChat(ai, server, {
      body: { tools: ['*', { type: 'function', function: { name: 'locate' } }] },
      onToolCall: ({ toolCall: { toolCallId } }) => void chat.addToolOutput({ toolCallId, output: 'Tartu' }),
    });
    const file = { type: 'file', filename: NOTES.name, mediaType: NOTES.type, url: `data:;base64,${NOTES.data}` };
    await chat.sendMessage({ text: 'Hello', files: [file] });
    await expect
      .poll(() => [partsOf(chat, 'tool-gated')[0]?.state, chat.error?.message ?? chat.status])
      .toEqual(['approval-requested', 'ready']);
    expect(server.effects()).toEqual(['a']);
    await chat.addToolApprovalResponse({ id: partsOf(chat, 'tool-gated')[0].approval.id, approved: true });
    await expect.poll(() => [textOf(chat), chat.status]).toEqual(['First.Again.Done.', 'ready']);

    expect(partsOf(chat, 'tool-').map(({ output }) => output)).toEqual(['did a', 'Tartu', 'did b', 'did c', 'Tartu']);
    expect([chat.messages.length, chat.lastMessage.metadata.usage.total_tokens]).toEqual([2, 75]);
    expect([server.effects(), server.model.sent(4)]).toEqual([['a', 'b', 'c'], expect.stringContaining(NOTES.text)]);
    await ai.validateUIMessages({ messages: chat.messages });
  });

  test('reconnects to a run that goes on, and to one that ended while it was away', async () => {
    const { opened, open } = gate();
    const server = scripted([{ text: 'So far', hold: opened }]);
    const chat = uiChat(ai, server);
    for (const connect of [() => chat.sendMessage({ text: 'Hello' }), () => chat.resumeStream()]) {
      const reading = connect();
      await expect.poll(() => [chat.status, textOf(chat)]).toEqual(['streaming', 'So far']);
      await Promise.all([chat.stop(), reading]);
    }
    await expect.poll(() => server.api.get('/metrics')).toMatch(/open_streams 0/);
    open();
    await untilEnded(server);
    await chat.resumeStream();
    expect([chat.messages.length, partsOf(chat, 'text')]).toMatchObject([2, [{ text: 'So far', state: 'done' }]]);
  });

  test('resumes after a crash, and nothing is done twice', async () => {
    const server = scripted(twoCharges());
    const chat = uiChat(ai, server);
    const sent = chat.sendMessage({ text: 'Hello' });
    await crash(server, () => textOf(chat));
    await sent;
    expect(chat.status).toBe('error');
    await chat.resumeStream();
    expect([chat.status, chat.messages.length, textOf(chat)]).toEqual(['ready', 2, 'Done.']);
    expect([server.effects(), chat.lastMessage.metadata.notices]).toMatchObject([
      ['first', 'second'],
      [{ code: 'recovered' }],
    ]);
  });
});

test('ai 7 has a broken answer withdrawn and given again', async () => {
  const server = scripted(BROKEN);
  const notices = [];
  const chat = uiChat(ai7, server, { body: { reset_step: true }, onData: ({ data }) => notices.push(data.code) });
  await chat.sendMessage({ text: 'Hello' });
  expect([chat.status, textOf(chat), textOf(chat, 'reasoning')]).toEqual(['ready', 'First.Whole.', 'Right']);
  expect([notices, partsOf(chat, 'tool-')[0].output, (await lastRun(server)).status]).toEqual([
    ['retry'],
    'did a',
    'done',
  ]);
});

test('a regenerate after a crash gets the recovered run, and only the next one a new run', async () => {
  const server = scripted(twoCharges());
  const chat = uiChat(ai7, server);
  const sent = chat.sendMessage({ text: 'Hello' });
  await crash(server, () => textOf(chat));
  await sent;
  await chat.regenerate();
  expect([textOf(chat), server.effects()]).toEqual(['Done.', ['first', 'second']]);
  server.model.script = [{ text: 'Anew.' }];
  await chat.regenerate();
  expect(textOf(chat)).toBe('Anew.');
});
