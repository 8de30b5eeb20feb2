// `streamText`, sent as the AI SDK's own UI message stream.
import { createOpenAI } from '@ai-sdk/openai';
import { isStepCount, pipeUIMessageStreamToResponse, streamText, tool, toUIMessageStream } from 'ai';
import { serve } from './serve.js';
import { zodTools } from './tools.js';

const model = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL }).chat('scripted');
const tools = Object.fromEntries(
  zodTools.map(({ name, description, parameters, execute }) => [
    name,
    tool({ description, inputSchema: parameters, execute }),
  ]),
);

await serve(async ({ messages, tools: toolNames }, response) => {
  const result = streamText({
    model,
    messages,
    tools: toolNames.length > 0 ? tools : undefined,
    stopWhen: isStepCount(10),
    telemetry: { isEnabled: false },
  });
  await pipeUIMessageStreamToResponse({ response, stream: toUIMessageStream({ stream: result.stream }) });
});
