import { randomUUID } from 'node:crypto';
import { HttpAgent } from '@ag-ui/client';
import { AssistantRuntimeProvider } from '@assistant-ui/core/react';
import { useAgUiRuntime } from '@assistant-ui/react-ag-ui';
import { AssistantChatTransport, useChatRuntime } from '@assistant-ui/react-ai-sdk';
import { lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls } from 'ai';
import { createElement, useEffect } from 'react';
import { create } from 'react-test-renderer';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { call, gate } from '../helpers/tools.js';
import { byAgent, delegating, named } from '../helpers/trees.js';
import { BROKEN, crash, NOTES, silenceErrors, toolLoop, twoCharges, untilEnded } from './front-ends.js';
import { sharedServer } from './server.js';

const agents = named({ lead: { delegates: ['worker'] }, worker: { tools: ['*'] } });
const scripted = sharedServer({ config: `agents: ${JSON.stringify(agents)}` });

const CONTEXT = {
  system: 'The page shows a map.',
  callSettings: { temperature: 0.25, maxTokens: 321 },
  tools: {
    locate: { type: 'frontend', description: 'Finds the user', parameters: z.object({}), execute: () => 'Tartu' },
  },
};

function App({ useRuntime, onMounted }) {
  const runtime = useRuntime();
  useEffect(() => onMounted(runtime), [runtime, onMounted]);
  return createElement(AssistantRuntimeProvider, { runtime });
}

/** Renders a runtime's provider, and gives its thread. */
async function mount(useRuntime) {
  // The one renderer that needs no DOM also prints that it is deprecated.
  silenceErrors();
  const mounted = Promise.withResolvers();
  const root = create(createElement(App, { useRuntime, onMounted: mounted.resolve }));
  onTestFinished(() => root.unmount());
  const runtime = await mounted.promise;
  runtime.registerModelContextProvider({ getModelContext: () => CONTEXT });
  await expect.poll(() => runtime.thread.getState().isLoading).toBe(false);
  return runtime.thread;
}

function overAiSdk({ url }, options) {
  const transport = new AssistantChatTransport({ api: `${url}/ai-sdk/chat`, ...options });
  const sendAutomaticallyWhen = (chat) =>
    lastAssistantMessageIsCompleteWithToolCalls(chat) || lastAssistantMessageIsCompleteWithApprovalResponses(chat);
  return mount(() => useChatRuntime({ transport, sendAutomaticallyWhen }));
}

function overAgUi({ url }, { body } = {}) {
  const agent = new HttpAgent({ url: `${url}/ag-ui` });
  if (body) agent.use((input, next) => next.run({ ...input, forwardedProps: { ...input.forwardedProps, ...body } }));
  return mount(() => useAgUiRuntime({ agent }));
}

const answersIn = (thread) => thread.getState().messages.filter(({ role }) => role === 'assistant');
const partsOf = (thread, type) =>
  answersIn(thread).flatMap(({ content }) => content.filter((part) => part.type === type));
const textOf = (thread) =>
  partsOf(thread, 'text')
    .map(({ text }) => text)
    .join('');
const settled = (thread, text) =>
  expect.poll(() => [textOf(thread), thread.getState().isRunning]).toEqual([text, false]);

async function approveGatedCall(thread) {
  const gated = () => partsOf(thread, 'tool-call').find(({ approval }) => approval);
  await expect.poll(() => [gated()?.toolName, thread.getState().isRunning]).toEqual(['gated', false]);
  const asking = answersIn(thread).find(({ content }) => content.includes(gated()));
  thread
    .getMessageById(asking.id)
    .getMessagePartByToolCallId(gated().toolCallId)
    .respondToToolApproval({ approved: true });
}

describe.each([
  ['the AI SDK', overAiSdk],
  ['AG-UI', overAgUi],
])('assistant-ui over %s', (_, connect) => {
  test("answers a child run's client tool and approval", async () => {
    const worker = [{ calls: [call('locate')] }, { calls: [call('gated', { label: 'a' })] }];
    const server = scripted(byAgent({ lead: [{ calls: [delegating('worker')] }], worker }));
    const thread = await connect(server, { body: { agent: 'lead' } });
    thread.append({ content: [{ type: 'text', text: 'Hello' }] });
    await approveGatedCall(thread);
    await settled(thread, 'lead(worker(Tartu,did a))');
    expect([server.effects(), server.model.requests.length]).toEqual([['a'], 5]);
  });

  test('goes through a tool loop with its own approval, its model context and an attachment', async () => {
    const server = scripted(toolLoop());
    const thread = await connect(server);
    const file = { type: 'file', filename: NOTES.name, mimeType: NOTES.type, data: NOTES.data };
    thread.append({
      content: [{ type: 'text', text: 'Hello' }],
      attachments: [
        { id: randomUUID(), type: 'document', name: NOTES.name, status: { type: 'complete' }, content: [file] },
      ],
    });
    await approveGatedCall(thread);
    await settled(thread, 'First.Again.Done.');

    const results = partsOf(thread, 'tool-call').map(({ result }) => result);
    expect([results, server.effects()]).toEqual([
      ['did a', 'Tartu', 'did b', 'did c', 'Tartu'],
      ['a', 'b', 'c'],
    ]);
    const { requests } = server.model;
    expect([requests.length, (await server.api.get('/runs')).data[0].iterations]).toEqual([5, 5]);
    expect(server.model.sent(4)).toMatch(
      /shows a map.*quince, 4.*did a.*Tartu.*did b.*did c.*Tartu.*"temperature":0.25/,
    );
    expect(server.model.sent(4)).toContain(':321');
  });

  test('has a broken answer withdrawn and given again', async () => {
    const thread = await connect(scripted(BROKEN), { body: { reset_step: true } });
    thread.append('Hello');
    await settled(thread, 'First.Whole.');
    expect(partsOf(thread, 'reasoning').map(({ text }) => text)).toEqual(['Right']);
    expect(partsOf(thread, 'tool-call').map(({ result }) => result)).toEqual(['did a']);
  });

  test('reloads its answer after a crash, and nothing is done twice', async () => {
    const server = scripted(twoCharges());
    const thread = await connect(server);
    thread.append('Hello');
    await crash(server, () => textOf(thread));
    thread.getMessageById(answersIn(thread).at(-1).id).reload();
    await settled(thread, 'Done.');
    expect(server.effects()).toEqual(['first', 'second']);
  });
});

test("assistant-ui's resumable transport picks its answer up on a page that was loaded again", async () => {
  const { opened, open } = gate();
  const server = scripted([{ text: 'Whole.', hold: opened }]);
  const pageWith = (id) => {
    const storage = { id, getStreamId: () => storage.id };
    storage.setStreamId = (next) => Object.assign(storage, { id: next });
    storage.clear = () => storage.setStreamId(null);
    return { storage, resumeApi: (run) => `${server.url}/ai-sdk/runs/${run}/stream` };
  };
  const first = pageWith(null);
  const before = await overAiSdk(server, { resumable: first });
  before.append('Hello');
  await expect.poll(() => textOf(before)).toBe('Whole.');
  const second = pageWith(first.storage.id);
  open();
  await untilEnded(server);
  await settled(await overAiSdk(server, { resumable: second }), 'Whole.');
  expect([second.storage.id, server.model.requests.length]).toEqual([null, 1]);
});
