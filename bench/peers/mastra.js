// `Agent.stream`, with no memory, storage or observability.
import { createOpenAI } from '@ai-sdk/openai';
import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { openEvents, serve } from './serve.js';
import { zodTools } from './tools.js';

const model = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL }).chat('scripted');
const tools = Object.fromEntries(
  zodTools.map(({ name, description, parameters, execute }) => [
    name,
    createTool({ id: name, description, inputSchema: parameters, execute }),
  ]),
);
const plainAgent = new Agent({ id: 'plain', name: 'Plain', instructions: 'Answer.', model });
const toolAgent = new Agent({ id: 'tools', name: 'Tools', instructions: 'Answer.', model, tools });

await serve(async ({ messages, tools: toolNames }, response) => {
  const stream = await (toolNames.length > 0 ? toolAgent : plainAgent).stream(messages, { maxSteps: 10 });
  const send = openEvents(response);
  for await (const { type, payload } of stream.fullStream) {
    if (type === 'text-delta') send('text', { delta: payload.text });
    else if (type === 'tool-call') send('tool_call', { id: payload.toolCallId, arguments: payload.args });
    else if (type === 'tool-result') send('tool_result', { id: payload.toolCallId, content: payload.result });
    else if (type === 'error') throw payload.error;
  }
  send('done', { content: await stream.text });
  response.end();
});
