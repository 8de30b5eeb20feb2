// The least that streams a tool loop with Fastify and the `openai` SDK: no storage, validation or logging.
import Fastify from 'fastify';
import OpenAI from 'openai';
import { tools } from './tools.js';

const MAX_ITERATIONS = 10;
const openai = new OpenAI();
const toolsByName = new Map(tools.map((tool) => [tool.name, tool]));

function declare(name) {
  const { description, parameters } = toolsByName.get(name);
  return { type: 'function', function: { name, description, parameters } };
}

async function callModel(request, send) {
  const stream = await openai.chat.completions.create({
    ...request,
    stream: true,
    stream_options: { include_usage: true },
  });
  let content = '';
  const calls = [];
  for await (const chunk of stream) {
    const delta = chunk.choices[0]?.delta;
    if (delta?.content) {
      content += delta.content;
      send('text', { delta: delta.content });
    }
    for (const { index, id, function: piece } of delta?.tool_calls ?? []) {
      calls[index] ??= { id, type: 'function', function: { name: piece.name, arguments: '' } };
      calls[index].function.arguments += piece.arguments;
      send('tool_call', { id: calls[index].id, name: piece.name, delta: piece.arguments });
    }
  }
  return { content, calls };
}

async function runTool({ id, function: call }, send) {
  const content = JSON.stringify(await toolsByName.get(call.name).execute(JSON.parse(call.arguments)));
  send('tool_result', { id, content });
  return { role: 'tool', tool_call_id: id, content };
}

async function runLoop({ model, messages, tools: toolNames }, send) {
  const declared = toolNames.length > 0 ? toolNames.map(declare) : undefined;
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const { content, calls } = await callModel({ model, messages, tools: declared }, send);
    if (calls.length === 0) return content;
    const results = await Promise.all(calls.map((call) => runTool(call, send)));
    messages.push({ role: 'assistant', content, tool_calls: calls }, ...results);
  }
  throw new Error('Too many iterations');
}

const app = Fastify();

app.get('/health', async () => ({ status: 'ok' }));

app.post('/chat', async (request, reply) => {
  const response = reply.hijack().raw;
  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
  const send = (event, data) => response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
  try {
    send('done', { content: await runLoop(request.body, send) });
  } catch (error) {
    send('error', { message: error.message });
  }
  response.end();
});

await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT) });
