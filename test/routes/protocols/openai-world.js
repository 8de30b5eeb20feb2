import OpenAI from 'openai';
import { world } from '../../helpers/world.js';

export const hello = { role: 'user', content: 'Hello' };
export const locate = { type: 'function', function: { name: 'locate', parameters: { type: 'object' } } };
export const resultFor = ({ id }, content = 'Tartu') => ({ role: 'tool', tool_call_id: id, content });

export async function openAiWorld(script, options) {
  const { api, model } = await world(script, { agents: { helper: {} }, ...options });
  const client = new OpenAI({ baseURL: `${api.url}/v1`, apiKey: 'none', maxRetries: 0 });
  const ask = (body) => client.chat.completions.create({ model: 'helper', messages: [hello], ...body });
  return { api, model, client, ask };
}

export const WAYS = {
  whole: (client, body) => client.chat.completions.create(body),
  streamed: (client, body) =>
    client.chat.completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion(),
};
