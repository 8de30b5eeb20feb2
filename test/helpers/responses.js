import OpenAI from 'openai';
import { expect } from 'vitest';
import { world } from './world.js';

export const locate = { type: 'function', name: 'locate', parameters: { type: 'object' } };
export const outputFor = ({ call_id }, output = 'Tartu') => ({ type: 'function_call_output', call_id, output });

export const clientOf = ({ url }, apiKey = 'none') => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });

/** `ask` gives what the server sent, without the fields that the SDK adds. */
export async function responsesWorld(script, options) {
  const { api, model } = await world(script, { agents: { helper: {} }, ...options });
  const post = (body) => api.post('/v1/responses', { model: 'helper', input: 'Hello', ...body });
  return {
    api,
    model,
    post,
    client: clientOf(api),
    open: (body) => api.stream('/v1/responses', { model: 'helper', input: 'Hello', stream: true, ...body }),
    async ask(body) {
      const { status, body: response } = await post(body);
      expect([status, response.error]).toEqual([200, null]);
      return response;
    },
  };
}

/** The events so far, or all of them. */
export const eventsIn = ({ events }) => events.map(({ data }) => data);
export const allEventsOf = async (opening) => {
  const stream = await opening;
  await stream.closed;
  for (const { event, data } of stream.events) expect(event).toBe(data.type);
  return eventsIn(stream);
};

export const deltasIn = (events) => events.map(({ delta = '' }) => delta).join('');
export const textsOf = ({ output }) => output.flatMap(({ content = [] }) => content.map(({ text }) => text));

const wholeTextOf = (item) => (item.content ?? item.summary)?.[0].text ?? item.input ?? item.arguments;

/** Holds a whole stream to the protocol's order, and returns its last response. */
export function checkStream(events) {
  const numbers = events.map((event) => event.sequence_number);
  expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b));
  expect(events.slice(0, 2).map(({ type }) => type)).toEqual(['response.created', 'response.in_progress']);
  const { response } = events.at(-1);
  expect(response.id).toBe(events[0].response.id);
  const places = events.flatMap(({ output_index }) => output_index ?? []);
  expect(places).toEqual(places.toSorted((a, b) => a - b));
  expect(new Set(places).size).toBe(response.output.length);
  for (const [at, item] of response.output.entries()) {
    const own = events.filter(({ output_index }) => output_index === at);
    expect(own.map(({ type }) => type.replace('response.', '')).join(' ')).toMatch(
      /^output_item.added (?:(\w+_part).added (\S+.delta )*(\S+annotation.added )*\w+_text.done \1.done |(\S+.delta )+\w+.done |)output_item.done$/,
    );
    expect(new Set(own.map((event) => event.item_id ?? event.item.id))).toEqual(new Set([item.id]));
    expect(own.at(-1).item).toEqual(item);
    if (item.type !== 'tool_search_call' && response.status !== 'failed') expect(deltasIn(own)).toBe(wholeTextOf(item));
  }
  return response;
}
