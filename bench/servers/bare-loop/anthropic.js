import Anthropic from '@anthropic-ai/sdk';
import { serve } from './serve.js';

const anthropic = new Anthropic();

// From the raw events, which costs less than the SDK's `messages.stream`.
async function callModel(request, send) {
  const stream = await anthropic.messages.create({ ...request, max_tokens: 8192, stream: true });
  let text = '';
  let json = '';
  const content = [];
  for await (const { type, index, content_block: opened, delta } of stream) {
    const block = content[index];
    if (opened) {
      content[index] = opened;
      if (opened.name) send('tool_call', { id: opened.id, name: opened.name });
    } else if (delta?.type === 'text_delta') {
      text += delta.text;
      block.text += delta.text;
      send('text', { delta: delta.text });
    } else if (delta?.type === 'thinking_delta') {
      block.thinking += delta.thinking;
      send('thinking', { delta: delta.thinking });
    } else if (delta?.type === 'signature_delta') block.signature = delta.signature;
    else if (delta?.type === 'input_json_delta') {
      json += delta.partial_json;
      send('tool_call', { id: block.id, delta: delta.partial_json });
    } else if (type === 'content_block_stop' && json) [block.input, json] = [JSON.parse(json), ''];
  }
  return { text, calls: content.filter(({ type }) => type === 'tool_use'), answer: [{ role: 'assistant', content }] };
}

await serve({
  callModel,
  declare: ({ name, description, parameters }) => ({ name, description, input_schema: parameters }),
  toMessages: (results) => [
    { role: 'user', content: results.map(({ id, content }) => ({ type: 'tool_result', tool_use_id: id, content })) },
  ],
});
