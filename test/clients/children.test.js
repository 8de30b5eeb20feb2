import { HttpAgent } from '@ag-ui/client';
import { CopilotKitCore } from '@copilotkit/core';
import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import OpenAI from 'openai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { call } from '../helpers/tools.js';
import { byAgent, delegating, named } from '../helpers/trees.js';
import { uiChat } from '../helpers/ui-chat.js';
import { sharedServer } from './server.js';

const locate = { type: 'function', function: { name: 'locate' } };
const agents = named({
  lead: { delegates: ['middle'], tools: ['gated'] },
  middle: { delegates: ['worker'] },
  worker: { tools: ['gated', locate] },
});
const scripted = sharedServer({ config: `agents: ${JSON.stringify(agents)}` });

const gated = (label) => call('gated', { label }, 'call_0');
const LOCATING = { calls: [call('locate', {}, 'call_1')] };
const tree = (worker, ...beside) =>
  scripted(
    byAgent({
      lead: [{ calls: [delegating('middle'), ...beside] }],
      middle: [{ calls: [delegating('worker'), delegating('worker')] }],
      worker,
    }),
  );
const both = (text) => `middle(worker(${text}),worker(${text}))`;

test.each([
  [6, ai6],
  [7, ai7],
])("ai %i answers grandchildren's approvals and client tools, beside the root's own", async (_, ai) => {
  const server = tree([{ calls: [gated('a')] }, LOCATING], gated('own'));
  const chat = uiChat(ai, server, {
    body: { agent: 'lead' },
    onToolCall: ({ toolCall: { toolCallId } }) => void chat.addToolOutput({ toolCallId, output: 'Tartu' }),
  });
  await chat.sendMessage({ text: 'Hello' });
  const [delegation, ...asking] = chat.lastMessage.parts.filter(({ toolCallId }) => toolCallId);
  expect(delegation.output.child_run).toMatchObject({ run_id: expect.any(String), progress: { progress: 1 } });
  for (const { approval } of asking) await chat.addToolApprovalResponse({ id: approval.id, approved: true });

  const answer = both('did a,Tartu');
  await expect
    .poll(() => [chat.lastMessage.parts.at(-1).text, chat.status])
    .toEqual([`lead(${answer},did own)`, 'ready']);
  const outputs = chat.lastMessage.parts.flatMap(({ output }) => output ?? []);
  expect(outputs).toEqual([answer, 'did own', 'did a', 'did a', 'Tartu', 'Tartu']);
  expect([server.effects().sort(), chat.lastMessage.metadata.usage.total_tokens]).toEqual([['a', 'a', 'own'], 150]);
  await chat.sendMessage({ text: 'Again' });
  expect(chat.error).toBeUndefined();
});

test("CopilotKit answers grandchildren's client tools and approvals", async () => {
  const server = tree([LOCATING, { calls: [gated('a')] }]);
  const agent = new HttpAgent({
    url: `${server.url}/ag-ui`,
    initialMessages: [{ id: 'u', role: 'user', content: 'Hi' }],
  });
  const progress = [];
  agent.subscribe({ onCustomEvent: ({ event }) => void progress.push(event.value.progress?.message) });
  const copilot = new CopilotKitCore({ agents__unsafe_dev_only: { default: agent }, properties: { agent: 'lead' } });
  copilot.addTool({ name: 'locate', parameters: z.object({}), handler: () => 'Tartu' });
  await copilot.runAgent({ agent });
  const resume = agent.pendingInterrupts.map(({ id }) => ({
    interruptId: id,
    status: 'resolved',
    payload: { approved: true },
  }));
  await copilot.runAgent({ agent, resume });

  expect(agent.messages.at(-1).content).toBe(`lead(${both('Tartu,did a')})`);
  expect(agent.messages.filter(({ role }) => role === 'tool')).toHaveLength(5);
  expect(progress).toContain('Calling agents.worker');
});

test("OpenAI's client runs grandchildren's client tools, in both of its protocols", async () => {
  const server = tree([LOCATING, { calls: [call('locate', {}, 'call_2')] }]);
  const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'none' });
  const answer = `lead(${both('Tartu,Tartu')})`;
  const tools = [{ type: 'function', function: { name: 'locate', parameters: {}, function: () => 'Tartu' } }];
  const runner = openai.chat.completions.runTools({
    model: 'lead',
    messages: [{ role: 'user', content: 'Hi' }],
    tools,
    stream: true,
  });
  expect([await runner.finalContent(), server.model.requests.length]).toEqual([answer, 10]);

  let response = await openai.responses.create({ model: 'lead', input: 'Hi' });
  for (let round = 0; round < 2; round++) {
    const calls = response.output.filter(({ type }) => type === 'function_call');
    const input = calls.map(({ call_id }) => ({ type: 'function_call_output', call_id, output: 'Tartu' }));
    response = await openai.responses
      .stream({ model: 'lead', previous_response_id: response.id, input })
      .finalResponse();
  }
  expect([response.output.at(-1).content[0].text, server.model.requests.length]).toEqual([answer, 20]);
});
