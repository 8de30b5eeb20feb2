// `run` with `stream: true`, over Chat Completions.
import { Agent, run, setOpenAIAPI, setTracingDisabled, tool } from '@openai/agents';
import { openEvents, serve } from './serve.js';
import { zodTools } from './tools.js';

setTracingDisabled(true);
setOpenAIAPI('chat_completions');

const plainAgent = new Agent({ name: 'Plain', model: 'scripted' });
const toolAgent = plainAgent.clone({ name: 'Tools', tools: zodTools.map((definition) => tool(definition)) });

await serve(async ({ messages, tools: toolNames }, response) => {
  const stream = await run(toolNames.length > 0 ? toolAgent : plainAgent, messages, { stream: true, maxTurns: 10 });
  const send = openEvents(response);
  for await (const { name, data, item } of stream) {
    if (data?.type === 'output_text_delta') send('text', { delta: data.delta });
    else if (name === 'tool_called') send('tool_call', item.rawItem);
    else if (name === 'tool_output') send('tool_result', item.rawItem);
  }
  await stream.completed;
  send('done', { content: stream.finalOutput });
  response.end();
});
