import { createOpenAI } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, OpenAIProvider, Runner } from '@openai/agents';
import { generateText, stepCountIs, streamText } from 'ai';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call } from '../helpers/tools.js';
import { sharedServer, startServer } from './server.js';

// Every client keeps its own way of retrying. Only the number of tries is raised, since a restart may be slow here.
const maxRetries = 8;
const model = 'shop';
const config = `agents: { shop: { tools: ['charge'] } }`;
const CONFIRM = { type: 'function', name: 'confirm', parameters: { type: 'object' } };
const FOR_EVER = 600_000;

const connection = (url) => ({ baseURL: `${url}/v1`, apiKey: 'unused' });
const openai = (url, more) => new OpenAI({ ...connection(url), maxRetries, ...more });
const messagesOf = (content) => [{ role: 'user', content }];
const langChain = (url, more) =>
  new ChatOpenAI({ model, apiKey: 'unused', configuration: connection(url), maxRetries, ...more });

async function runAgent(url, text, useResponses) {
  const modelProvider = new OpenAIProvider({ openAIClient: openai(url), useResponses });
  return (await new Runner({ modelProvider }).run(new Agent({ name: 'a', model }), text)).finalOutput;
}

async function joined(chunks) {
  let text = '';
  for await (const chunk of await chunks) text += chunk.text;
  return text;
}

const CLIENTS = {
  'openai, chat': async (url, text, more) =>
    (await openai(url, more).chat.completions.create({ model, messages: messagesOf(text) })).choices[0].message.content,
  'openai, chat stream': (url, text) =>
    openai(url)
      .chat.completions.stream({ model, messages: messagesOf(text) })
      .finalContent(),
  'openai, chat with a client tool': (url, text) =>
    openai(url)
      .chat.completions.runTools({
        model,
        messages: messagesOf(text),
        tools: [{ type: 'function', function: { name: 'confirm', parameters: {}, function: () => 'yes' } }],
      })
      .finalContent(),
  'openai, responses': async (url, input) => (await openai(url).responses.create({ model, input })).output_text,
  'openai, responses stream': async (url, input) =>
    (await openai(url).responses.stream({ model, input }).finalResponse()).output_text,
  'openai, responses by id with a client tool': async (url, text) => {
    const create = (more) => openai(url).responses.create({ model, tools: [CONFIRM], ...more });
    const { id, output } = await create({ input: text });
    const input = [{ type: 'function_call_output', call_id: output.at(-1).call_id, output: 'yes' }];
    return (await create({ previous_response_id: id, input })).output_text;
  },
  'Agents SDK, responses': (url, text) => runAgent(url, text, true),
  'Agents SDK, chat': (url, text) => runAgent(url, text, false),
  'LangChain, chat': async (url, text, more) => (await langChain(url, more).invoke(text)).text,
  'LangChain, chat stream': (url, text) => joined(langChain(url).stream(text)),
  'LangChain, responses': async (url, text) => (await langChain(url, { useResponsesApi: true }).invoke(text)).text,
  'AI SDK, responses': async (url, prompt) =>
    (await generateText({ model: createOpenAI(connection(url))(model), prompt, maxRetries })).text,
  'AI SDK, responses stream': (url, prompt) =>
    streamText({ model: createOpenAI(connection(url))(model), prompt, maxRetries }).text,
  'AI SDK, responses stream with a client tool': (url, prompt) =>
    streamText({
      model: createOpenAI(connection(url))(model),
      prompt,
      maxRetries,
      tools: { confirm: { inputSchema: z.object({}), execute: () => 'yes' } },
      stopWhen: stepCountIs(2),
    }).text,
  'AI SDK, chat': async (url, prompt) =>
    (await generateText({ model: createOpenAI(connection(url)).chat(model), prompt, maxRetries })).text,
  'AI SDK, chat stream': (url, prompt) =>
    streamText({ model: createOpenAI(connection(url)).chat(model), prompt, maxRetries }).text,
};

function questionIn(messages) {
  const { content } = messages.find(({ role }) => role === 'user');
  return content[0].text ?? content;
}

/** Asks the client's tool if there is one, charges with the question as the label, and then answers. */
const charging =
  (ms) =>
  ({ body: { messages, tools } }) => {
    const label = questionIn(messages);
    const steps = [...(tools.length > 1 ? [call('confirm')] : []), call('charge', { label, ms })];
    const next = steps[messages.filter(({ role }) => role === 'tool').length];
    return next ? { calls: [next] } : { text: `Done: ${label}` };
  };

test('after a crash in a tool, each client retries by itself and gets its answer, and no tool runs again', async () => {
  const server = await startServer(charging(FOR_EVER), { config });
  const names = Object.keys(CLIENTS).sort();
  const answers = Promise.all(names.map((name) => CLIENTS[name](server.url, name)));
  await Promise.race([answers, expect.poll(() => server.effects().sort()).toEqual(names)]);
  server.model.script = charging(0);
  await server.restart();

  expect(await answers).toEqual(names.map((name) => `Done: ${name}`));
  expect(server.effects().sort()).toEqual(names);
  expect((await server.api.get('/runs')).data).toHaveLength(names.length);
});

describe('without a crash', () => {
  const scripted = sharedServer({ config, env: { PROVIDER_RETRIES: '0', LEASE_MS: '10000' } });

  test('the same request, at once or later, is a run of its own from every client', async () => {
    const server = scripted(charging(20));
    const names = Object.keys(CLIENTS).filter((name) => !name.includes('client tool'));
    const ask = (name) => CLIENTS[name](server.url, name);
    await Promise.all(names.map((name) => Promise.all([ask(name), ask(name)]).then(() => ask(name))));
    expect(server.effects().sort()).toEqual([...names, ...names, ...names].sort());
  });

  test('a retry after a failure that ran no tool tries again', async () => {
    const failed = new Set();
    const server = scripted((request) => {
      const question = questionIn(request.body.messages);
      if (failed.has(question)) return charging(0)(request);
      failed.add(question);
      return { status: 503 };
    });
    const names = ['AI SDK, chat', 'LangChain, chat', 'openai, chat stream', 'openai, responses'];
    const answers = await Promise.all(names.map((name) => CLIENTS[name](server.url, `${name}!`)));
    expect(answers).toEqual(names.map((name) => `Done: ${name}!`));
  });

  test("a retry after the client's own timeout is told that a tool has run", async () => {
    const server = scripted(charging(FOR_EVER));
    const names = ['LangChain, chat', 'openai, chat'];
    const ask = (name) => CLIENTS[name](server.url, `${name}?`, { timeout: 1500 }).catch(({ code }) => code);
    expect(await Promise.all(names.map(ask))).toEqual(['not_repeated', 'not_repeated']);
    expect(server.effects().sort()).toEqual(names.map((name) => `${name}?`));
  });
});
