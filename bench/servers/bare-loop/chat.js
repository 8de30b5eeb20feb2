import OpenAI from 'openai';
import { serve } from './serve.js';

const openai = new OpenAI();

async function callModel(request, send) {
  const stream = await openai.chat.completions.create({
    ...request,
    stream: true,
    stream_options: { include_usage: true },
  });
  let text = '';
  const calls = [];
  for await (const chunk of stream) {
    const delta = chunk.choices[0]?.delta;
    if (delta?.content) {
      text += delta.content;
      send('text', { delta: delta.content });
    }
    for (const { index, id, function: piece } of delta?.tool_calls ?? []) {
      calls[index] ??= { id, type: 'function', function: { name: piece.name, arguments: '' } };
      calls[index].function.arguments += piece.arguments;
      send('tool_call', { id: calls[index].id, name: piece.name, delta: piece.arguments });
    }
  }
  return {
    text,
    calls: calls.map(({ id, function: call }) => ({ id, name: call.name, input: JSON.parse(call.arguments) })),
    answer: [{ role: 'assistant', content: text, tool_calls: calls.length > 0 ? calls : undefined }],
  };
}

await serve({
  callModel,
  declare: ({ name, description, parameters }) => ({ type: 'function', function: { name, description, parameters } }),
  toMessages: (results) => results.map(({ id, content }) => ({ role: 'tool', tool_call_id: id, content })),
});
