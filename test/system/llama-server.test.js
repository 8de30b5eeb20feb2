// Only the weights are made up here. Templating, tokens, grammars, parsing and errors are llama.cpp's own.

import { expect, test } from 'vitest';
import { png } from '../helpers/documents.js';
import { picture } from '../helpers/files.js';
import { runLlamaServer } from '../helpers/llama-server.js';
import { resultsIn, until, visible } from '../helpers/stream.js';
import { tinyModel } from '../helpers/tiny-model.js';
import { spyTool } from '../helpers/tools.js';
import { serve } from '../helpers/world.js';

const CONTEXT_SIZE = 4096;

const MODEL = tinyModel([
  ['<|im_start|>', 'Good day.'],
  // It only opens a call. The name and the arguments are the grammar's work.
  ['<tools>', '<tool_call>'],
  ['sleet', 'Take a coat.'],
  ['sunshine', 'Take a hat.'],
]);

const PLACE = {
  type: 'object',
  properties: { city: { enum: ['Tromsø'] }, days: { type: 'integer', minimum: 3, maximum: 5 } },
  required: ['city', 'days'],
  additionalProperties: false,
};
/** Of the digits allowed, the model likes the highest. */
const SPELLED_PLACE = { city: 'Tromsø', days: 5 };

async function serveLlama(tools = []) {
  const url = await runLlamaServer(MODEL, CONTEXT_SIZE);
  const api = await serve({}, { env: { LLAMACPP_BASE_URL: url, DEFAULT_MODEL: 'llamacpp/default' }, tools });
  return { api, url };
}

const notices = (run) => visible(run.steps, 'notice').map(({ code }) => code);

/** The server's own totals, over every request that it has answered. */
async function countedBy(url) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  const total = (name) => Number(new RegExp(`^llamacpp:${name}_total (\\d+)`, 'm').exec(metrics)[1]);
  return { uncached: total('prompt_tokens'), completion: total('tokens_predicted') };
}

test.each([
  ['sleet', 'Take a coat.'],
  ['sunshine', 'Take a hat.'],
])('the model calls a tool, reads "%s" and answers "%s"', async (forecast, answer) => {
  const weather = spyTool('weather', { parameters: PLACE, behave: () => forecast });
  const { api, url } = await serveLlama([weather.tool]);
  const run = await api.chat({ tools: ['weather'] });

  expect(weather.calls.map(({ args }) => args)).toEqual([SPELLED_PLACE]);
  expect(run.steps.map(({ type }) => type)).toEqual(['tool_call', 'tool_result', 'text']);
  expect(resultsIn(run.steps)).toMatchObject([{ success: true, content: forecast }]);
  expect(run).toMatchObject({ content: answer, stop_reason: 'stop', iterations: 2 });

  const { uncached, completion } = await countedBy(url);
  const { usage } = run;
  expect([usage.prompt_tokens - usage.cached_tokens, usage.completion_tokens]).toEqual([uncached, completion]);
  expect(usage.cached_tokens).toBeGreaterThan(0);
  expect(usage.estimated).toBeUndefined();
});

test('a named tool is called, where the model would choose another', async () => {
  const tools = ['almanac', 'weather'];
  const { api } = await serveLlama(
    tools.map((name) => spyTool(name, { parameters: PLACE, behave: () => 'sleet' }).tool),
  );
  const called = async (tool_choice) => resultsIn((await api.chat({ tools, tool_choice })).steps);
  expect(await called('auto')).toMatchObject([{ name: 'weather', success: true }]);
  expect(await called({ name: 'almanac' })).toMatchObject([{ name: 'almanac', success: true }]);
});

test('response_schema becomes a grammar, and the answer its output', async () => {
  const { api } = await serveLlama();
  const run = await api.chat({ tools: [], response_schema: PLACE });
  expect([run.output, run.steps.length]).toEqual([SPELLED_PLACE, 1]);
});

test('a message larger than the context is a context_overflow', async () => {
  const { api } = await serveLlama();
  const run = await api.chat({ tools: [], message: 'x'.repeat(CONTEXT_SIZE) }, 'error');
  expect(run).toMatchObject({ code: 'context_overflow', retryable: false });
  expect(run.content).toContain(`${CONTEXT_SIZE} tokens`);
});

test('a history larger than the context is compacted, and the run goes on', async () => {
  const { api } = await serveLlama();
  const exchange = ['user', 'assistant'].map((role) => ({ role, content: 'x'.repeat(CONTEXT_SIZE / 16) }));
  const messages = [...Array(10).fill(exchange).flat(), { role: 'user', content: 'Is there sleet?' }];
  const run = await api.chat({ tools: [], messages });
  expect([notices(run), run.content]).toEqual([['compacted'], 'Take a coat.']);
});

test('its model is listed, and an image that it cannot read is left out of every turn', async () => {
  const { api } = await serveLlama();
  await until(async () => (await api.get('/models')).data.some(({ id }) => id.endsWith('.gguf')));
  const request = { tools: [], conversation_id: 'c' };
  const first = await api.chat({ ...request, messages: [{ role: 'user', content: [picture(png())] }] });
  const second = await api.chat({ ...request, stop: 'day' });
  expect([first.content, notices(first), second.content]).toEqual(['Good day.', ['setting_ignored'], 'Good ']);
});
