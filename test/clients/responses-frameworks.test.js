import { createOpenAI } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, tool as agentTool, OpenAIProvider, Runner } from '@openai/agents';
import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import { createOpenAI as createOpenAI6 } from 'ai-6-openai';
import { createAgent, tool as langChainTool } from 'langchain';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call } from '../helpers/tools.js';
import { AGENT, ANSWER, expectWholeLoop, NOTE, ROUNDS } from './responses-loop.js';
import { sharedServer } from './server.js';

const scripted = sharedServer(AGENT);
const addressOf = ({ url }) => ({ baseURL: `${url}/v1`, apiKey: 'unused' });
const city = z.object({ city: z.string() });
const weather = async ({ city }) => `Sunny in ${city}`;
const ONE_CALL = [{ thinking: 'Hm', text: 'May I?', calls: [call('weather', { city: 'Tartu' })] }, { text: ANSWER }];

const runnerFor = (server) => new Runner({ modelProvider: new OpenAIProvider(addressOf(server)) });
const agentWith = (more, fields) =>
  new Agent({
    name: 'Forecaster',
    model: 'helper',
    instructions: 'Be brief.',
    tools: [agentTool({ name: 'weather', description: 'Weather', parameters: city, execute: weather, ...more })],
    ...fields,
  });

const chatFor = (server) =>
  new ChatOpenAI({ model: 'helper', useResponsesApi: true, apiKey: 'unused', configuration: addressOf(server) });

describe('the Agents SDK', () => {
  test.each([false, true])('a tool loop with a file, and stream: %s', async (stream) => {
    const server = scripted(ROUNDS);
    const input = [{ role: 'user', content: [{ type: 'input_file', file: NOTE.url, filename: 'note.txt' }] }];
    const result = await runnerFor(server).run(agentWith(), input, { stream });
    await result.completed;
    expect(result.finalOutput).toBe(ANSWER);
    await expectWholeLoop(server, result.state.usage.totalTokens);
  });

  test('an approval, and a next turn by previousResponseId', async () => {
    const server = scripted(ONE_CALL);
    const [runner, agent] = [runnerFor(server), agentWith({ needsApproval: true })];
    const { state, interruptions } = await runner.run(agent, 'Hello');
    state.approve(interruptions[0]);
    const { lastResponseId } = await runner.run(agent, state);
    await runner.run(agent, 'Thanks', { previousResponseId: lastResponseId });
    expect(server.model.sent(2)).toMatch(/Hello.*Sunny in Tartu.*Sunny everywhere.*Thanks/);
  });

  test('a handoff to an agent with an output type', async () => {
    const server = scripted([{ calls: [call('transfer_to_Expert')] }, { text: '{"city":"Tartu"}' }]);
    const expert = agentWith({}, { name: 'Expert', instructions: 'Know it all.', outputType: city });
    const { finalOutput } = await runnerFor(server).run(
      agentWith({}, { handoffs: [expert], outputType: city }),
      'Hello',
    );
    expect(finalOutput).toEqual({ city: 'Tartu' });
    expect([server.model.sent(1).includes('Know it all.'), server.model.sent(1).includes('Be brief.')]).toEqual([
      true,
      false,
    ]);
  });
});

describe.each([
  [6, ai6, createOpenAI6],
  [7, ai7, createOpenAI],
])('the AI SDK %i', (_, ai, create) => {
  const settings = (server, more) => ({
    model: create(addressOf(server))('helper'),
    tools: { weather: ai.tool({ inputSchema: city, execute: weather, ...more }) },
    stopWhen: ai.stepCountIs(10),
  });

  test.each(['generateText', 'streamText'])('%s: a tool loop with a file', async (method) => {
    const server = scripted(ROUNDS);
    const file = { type: 'file', mediaType: 'application/pdf', filename: 'note.pdf', data: NOTE.base64 };
    const result = await ai[method]({ ...settings(server), messages: [{ role: 'user', content: [file] }] });
    expect((await result.steps).at(-1).text).toBe(ANSWER);
    await expectWholeLoop(server, (await result.totalUsage).totalTokens);
  });

  test('an approval, with the earlier answer sent back by reference', async () => {
    const server = scripted(ONE_CALL);
    const asked = { ...settings(server, { needsApproval: true }), messages: [{ role: 'user', content: 'Hello' }] };
    const { content, response } = await ai.generateText(asked);
    const { approvalId } = content.find(({ type }) => type === 'tool-approval-request');
    const approval = { role: 'tool', content: [{ type: 'tool-approval-response', approvalId, approved: true }] };
    const second = await ai.generateText({ ...asked, messages: [...asked.messages, ...response.messages, approval] });
    expect([second.text, second.response.id]).toEqual([ANSWER, response.id.replace(/0$/, '1')]);
    expect(server.model.sent(1)).toMatch(/May I\?.*Sunny in Tartu/);
  });
});

describe('LangChain', () => {
  test.each([false, true])('a tool loop with a file, streamed: %s', async (streams) => {
    const server = scripted(ROUNDS);
    const tools = [langChainTool(weather, { name: 'weather', description: 'Weather', schema: city })];
    const agent = createAgent({ model: chatFor(server), tools });
    const file = { type: 'file', mimeType: 'text/plain', data: NOTE.base64, metadata: { filename: 'note.txt' } };
    const input = { messages: [{ role: 'user', contentBlocks: [file] }] };
    const chunks =
      streams && (await Array.fromAsync(await agent.stream(input, { streamMode: ['messages', 'values'] })));
    const { messages } = chunks ? chunks.findLast(([mode]) => mode === 'values')[1] : await agent.invoke(input);
    expect(messages.at(-1).text).toBe(ANSWER);
    const tokens = messages.reduce((sum, { usage_metadata }) => sum + (usage_metadata?.total_tokens ?? 0), 0);
    await expectWholeLoop(server, tokens);
  });

  test('structured output', async () => {
    const chat = chatFor(scripted([{ text: '{"city":"Tartu"}' }]));
    expect(await chat.withStructuredOutput(city).invoke('Where?')).toEqual({ city: 'Tartu' });
  });
});
