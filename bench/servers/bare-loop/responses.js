import OpenAI from 'openai';
import { serve } from './serve.js';

const openai = new OpenAI();

async function callModel({ messages: input, ...request }, send) {
  const stream = await openai.responses.create({ ...request, input, stream: true, store: false });
  let text = '';
  const answer = [];
  for await (const { type, delta, item, item_id: id } of stream) {
    if (type === 'response.output_text.delta') {
      text += delta;
      send('text', { delta });
    } else if (type === 'response.function_call_arguments.delta') send('tool_call', { id, delta });
    else if (type === 'response.output_item.added' && item.name) send('tool_call', { id: item.id, name: item.name });
    else if (type === 'response.output_item.done') answer.push(item);
  }
  const calls = answer
    .filter(({ type }) => type === 'function_call')
    .map((call) => ({ id: call.call_id, name: call.name, input: JSON.parse(call.arguments) }));
  return { text, calls, answer };
}

await serve({
  callModel,
  declare: ({ name, description, parameters }) => ({ type: 'function', name, description, parameters, strict: false }),
  toMessages: (results) =>
    results.map(({ id, content }) => ({ type: 'function_call_output', call_id: id, output: content })),
});
