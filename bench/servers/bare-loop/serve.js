// The least that streams a tool loop with Fastify and a vendor's SDK: no validation, no logging, and nothing on disk.
import Fastify from 'fastify';
import { tools } from '../tools.js';

const MAX_ITERATIONS = 10;
const toolsByName = new Map(tools.map((tool) => [tool.name, tool]));
const conversations = new Map();

async function runTool({ id, name, input }, send) {
  const content = JSON.stringify(await toolsByName.get(name).execute(input));
  send('tool_result', { id, content });
  return { id, content };
}

async function runLoop({ model, messages: posted, tools: names, conversation_id: id }, vendor, send) {
  const messages = [...(conversations.get(id) ?? []), ...posted];
  if (id) conversations.set(id, messages);
  const tools = names.length > 0 ? names.map((name) => vendor.declare(toolsByName.get(name))) : undefined;
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const { text, calls, answer } = await vendor.callModel({ model, messages, tools }, send);
    messages.push(...answer);
    if (calls.length === 0) return text;
    messages.push(...vendor.toMessages(await Promise.all(calls.map((call) => runTool(call, send)))));
  }
  throw new Error('Too many iterations');
}

/** The vendor's part is to `declare` a tool, to `callModel`, and to turn results `toMessages`. */
export async function serve(vendor) {
  const app = Fastify();
  app.get('/health', async () => ({ status: 'ok' }));
  app.post('/chat', async (request, reply) => {
    const response = reply.hijack().raw;
    response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
    const send = (event, data) => response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
    try {
      send('done', { content: await runLoop(request.body, vendor, send) });
    } catch (error) {
      send('error', { message: error.message });
    }
    response.end();
  });
  await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT), backlog: 4096 });
}
