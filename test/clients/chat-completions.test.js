import { createOpenAI } from '@ai-sdk/openai';
import { ContextOverflowError } from '@langchain/core/errors';
import { ChatOpenAI } from '@langchain/openai';
import * as agents from '@openai/agents';
import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import { createOpenAI as createOpenAI6 } from 'ai-6-openai';
import * as langchain from 'langchain';
import OpenAI from 'openai';
import { zodFunction, zodResponseFormat } from 'openai/helpers/zod';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { png } from '../helpers/documents.js';
import { call } from '../helpers/tools.js';
import { sharedServer, startServer } from './server.js';

agents.setTracingDisabled(true);

const SETUP = { config: `agents: { helper: { tools: ['charge'] } }`, env: { PROVIDER_RETRIES: '0' } };
const scripted = sharedServer(SETUP);

const IMAGE = `data:image/png;base64,${png().toString('base64')}`;
const parameters = z.object({ n: z.number() });
const connection = ({ url }) => ({ baseURL: `${url}/v1`, apiKey: 'unused' });
const range = (length) => Array.from({ length }, (_, n) => n);

const openAiMessages = [
  {
    role: 'user',
    content: [
      { type: 'text', text: 'Count' },
      { type: 'image_url', image_url: { url: IMAGE } },
    ],
  },
];

// Each client is given a picture and the tool `count`, and reports its answer, and each response's id and tokens.

async function withCreate(server, stream, count) {
  const { completions } = new OpenAI(connection(server)).chat;
  const messages = [...openAiMessages];
  const body = { model: 'helper', messages, tools: [zodFunction({ name: 'count', parameters })] };
  const responses = [];
  for (;;) {
    const { id, usage, choices } = await (stream
      ? completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
      : completions.create(body));
    responses.push([id, usage.total_tokens]);
    const { message } = choices[0];
    if (!message.tool_calls?.length) return { text: message.content, responses };
    messages.push(message);
    for (const { id, function: called } of message.tool_calls)
      messages.push({ role: 'tool', tool_call_id: id, content: count(JSON.parse(called.arguments)) });
  }
}

async function withRunTools(server, stream, count) {
  const runner = new OpenAI(connection(server)).chat.completions.runTools({
    model: 'helper',
    messages: openAiMessages,
    tools: [zodFunction({ name: 'count', parameters, function: count })],
    ...(stream && { stream, stream_options: { include_usage: true } }),
  });
  const text = await runner.finalContent();
  return { text, responses: runner.allChatCompletions().map(({ id, usage }) => [id, usage.total_tokens]) };
}

const langChainModel = (server) =>
  new ChatOpenAI({ model: 'helper', apiKey: 'unused', configuration: connection(server) });

async function withLangChain(server, stream, count) {
  const tools = [langchain.tool(count, { name: 'count', description: 'Counts', schema: parameters })];
  const agent = langchain.createAgent({ model: langChainModel(server), tools });
  const input = { messages: openAiMessages };
  const events = stream && (await Array.fromAsync(await agent.stream(input, { streamMode: ['messages', 'values'] })));
  const { messages } = events ? events.findLast(([mode]) => mode === 'values')[1] : await agent.invoke(input);
  const answers = messages.filter(({ type }) => type === 'ai');
  return {
    text: messages.at(-1).text,
    responses: answers.map(({ id, usage_metadata }) => [id, usage_metadata.total_tokens]),
  };
}

async function runAgent(server, stream, agent, input) {
  const modelProvider = new agents.OpenAIProvider({ ...connection(server), useResponses: false });
  const result = await new agents.Runner({ modelProvider }).run(agent, input, { stream });
  if (stream) await Array.fromAsync(result);
  return result;
}

async function withAgents(server, stream, execute) {
  const tools = [agents.tool({ name: 'count', description: 'Counts', parameters, execute })];
  const content = [
    { type: 'input_text', text: 'Count' },
    { type: 'input_image', image: IMAGE },
  ];
  const agent = new agents.Agent({ name: 'Counter', model: 'helper', tools });
  const { finalOutput, rawResponses } = await runAgent(server, stream, agent, [{ role: 'user', content }]);
  return { text: finalOutput, responses: rawResponses.map(({ responseId, usage }) => [responseId, usage.totalTokens]) };
}

const withAiSdk = (ai, createProvider) => async (server, stream, execute) => {
  let failure;
  const content = [
    { type: 'text', text: 'Count' },
    { type: 'file', mediaType: 'image/png', data: png() },
  ];
  const result = await (stream ? ai.streamText : ai.generateText)({
    model: createProvider(connection(server)).chat('helper'),
    messages: [{ role: 'user', content }],
    tools: { count: ai.tool({ inputSchema: parameters, execute }) },
    stopWhen: ai.stepCountIs(20),
    onError: ({ error }) => {
      failure = error;
    },
  });
  if (stream) await result.consumeStream();
  if (failure) throw failure;
  const responses = (await result.steps).map(({ response, usage }) => [response.id, usage.totalTokens]);
  return { text: await result.text, responses };
};

// Where a client stops by itself at about ten rounds, it is given fewer.
const CLIENTS = [
  ["openai's create and stream", withCreate, 12],
  ["openai's runTools", withRunTools, 3],
  ["LangChain's createAgent", withLangChain, 11],
  ['the Agents SDK', withAgents, 3],
  ['ai 7', withAiSdk(ai7, createOpenAI), 12],
  ['ai 6', withAiSdk(ai6, createOpenAI6), 12],
];

describe.each(CLIENTS)('%s', (_, converse, rounds) => {
  describe.each([false, true])('stream: %s', (stream) => {
    test(`a loop of ${rounds} rounds is one run, with an id and a usage for each response`, async () => {
      const turns = range(rounds).map((n) => ({ calls: [call('count', { n })] }));
      const server = scripted([
        { calls: [call('charge', { label: 'once' })] },
        ...turns,
        { text: ['All ', 'counted.'] },
      ]);
      const counted = [];
      const { text, responses } = await converse(server, stream, ({ n }) => `got ${counted.push(n)}`);

      expect([text, counted, server.effects()]).toEqual(['All counted.', range(rounds), ['once']]);
      expect(new Set(responses.map(([id]) => id)).size).toBe(rounds + 1);
      // The first has the agent's own call in it.
      expect(responses.map(([, tokens]) => tokens)).toEqual([30, ...Array(rounds).fill(15)]);
      for (const part of [IMAGE, 'did once', 'got 1', `got ${rounds}`]) expect(server.model.sent(-1)).toContain(part);
      expect((await server.api.get('/runs')).data[0]).toMatchObject({ status: 'done', iterations: rounds + 2 });
    });

    test("a failure after the agent's tool is not retried", async () => {
      const server = scripted((_, n) => (n % 2 ? { status: 429 } : { calls: [call('charge', { label: 'once' })] }));
      await expect(converse(server, stream, String)).rejects.toThrow(/tools may have run/);
      expect([server.effects(), server.model.requests.length]).toEqual([['once'], 2]);
    });
  });
});

test("every client retries a provider's rate limit, in a stream too", async () => {
  const server = scripted((_, n) => (n < CLIENTS.length ? { status: 429 } : { text: 'Now.' }));
  const answers = await Promise.all(CLIENTS.map(([, converse]) => converse(server, true, String)));
  expect(answers.map(({ text }) => text)).toEqual(CLIENTS.map(() => 'Now.'));
});

test("no client retries a stream that opened while the agent's tool ran, and then failed", async () => {
  const script = ({ text }) =>
    text.includes('did once') ? { status: 429 } : { calls: [call('charge', { label: 'once', ms: 100 })] };
  const server = await startServer(script, { ...SETUP, env: { ...SETUP.env, HEARTBEAT_MS: '10' } });
  await Promise.all(
    CLIENTS.map(([name, converse]) =>
      expect(converse(server, true, String), name).rejects.toThrow(/tools may have run/),
    ),
  );
  expect(server.effects()).toHaveLength(CLIENTS.length);
});

test("openai's parse gives the value, a refusal, or its own error for a cut answer", async () => {
  const server = scripted([
    { text: '{"n": 4}' },
    { text: 'No.', finish: 'refusal' },
    { text: '{"n"', finish: 'length' },
  ]);
  const response_format = zodResponseFormat(parameters, 'count');
  const { completions } = new OpenAI(connection(server)).chat;
  const parse = async () =>
    (await completions.parse({ model: 'helper', messages: openAiMessages, response_format })).choices[0].message;
  expect(await parse()).toMatchObject({ parsed: { n: 4 } });
  expect(await parse()).toMatchObject({ parsed: null, refusal: 'No.' });
  await expect(parse()).rejects.toThrow(/length limit/);
  expect(server.model.requests).toHaveLength(3);
});

test("openai's stream puts together the call of a custom tool", async () => {
  const client = new OpenAI(connection(scripted([{ calls: [call('sql', { input: 'SELECT 1' })] }])));
  const tools = [{ type: 'custom', custom: { name: 'sql' } }];
  const message = await client.chat.completions
    .stream({ model: 'helper', messages: openAiMessages, tools })
    .finalMessage();
  expect(message.tool_calls).toMatchObject([{ type: 'custom', custom: { name: 'sql', input: 'SELECT 1' } }]);
  expect(await client.models.retrieve('chat/m')).toMatchObject({ id: 'chat/m', object: 'model' });
});

test.each(['invoke', 'stream'])('LangChain knows an overflow in %s', async (method) => {
  const body = { error: { message: 'prompt is too long: 210000 tokens > 200000 maximum' } };
  const model = langChainModel(scripted([{ status: 400, body }]));
  await expect(model[method]('Hello')).rejects.toBeInstanceOf(ContextOverflowError);
});

describe.each([false, true])('the Agents SDK (stream: %s)', (stream) => {
  test('waits for an approval, and goes on from its saved state', async () => {
    const server = scripted([
      { calls: [call('refund', { n: 1 }), call('refund', { n: 2 })] },
      { text: 'One refunded.' },
    ]);
    const refunded = [];
    const execute = ({ n }) => `refunded ${refunded.push(n)}`;
    const tools = [agents.tool({ name: 'refund', description: 'Refunds', parameters, needsApproval: true, execute })];
    const agent = new agents.Agent({ name: 'Clerk', model: 'helper', tools });
    const paused = await runAgent(server, stream, agent, 'Refund both');
    const state = await agents.RunState.fromString(agent, paused.state.toString());
    const [first, second] = state.getInterruptions();
    expect(refunded).toEqual([]);
    state.approve(first);
    state.reject(second);
    expect([(await runAgent(server, stream, agent, state)).finalOutput, refunded]).toEqual(['One refunded.', [1]]);
    expect(server.model.sent(1)).toMatch(/refunded 1.*not approved/);
  });

  test("hands off, and the model gets the new agent's instructions and tools", async () => {
    const server = scripted([
      { calls: [call('transfer_to_Billing')] },
      { calls: [call('count', { n: 1 })] },
      { text: 'Billed.' },
    ]);
    const tools = [agents.tool({ name: 'count', description: 'Counts', parameters, execute: () => 'counted' })];
    const billing = new agents.Agent({ name: 'Billing', model: 'chat/m', instructions: 'You bill.', tools });
    const triage = new agents.Agent({
      name: 'Triage',
      model: 'chat/m',
      instructions: 'You sort.',
      handoffs: [billing],
    });
    const { finalOutput, lastAgent } = await runAgent(server, stream, triage, 'My bill');
    expect([finalOutput, lastAgent.name]).toEqual(['Billed.', 'Billing']);
    const seen = server.model.requests.map(({ body }) => [
      body.messages[0].content,
      body.tools.map((each) => each.function.name),
    ]);
    expect(seen).toEqual([
      ['You sort.', ['transfer_to_Billing']],
      ['You bill.', ['count']],
      ['You bill.', ['count']],
    ]);
  });
});
