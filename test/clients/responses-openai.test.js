import OpenAI from 'openai';
import { zodTextFormat } from 'openai/helpers/zod';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { until } from '../helpers/stream.js';
import { call, gate, never } from '../helpers/tools.js';
import { AGENT, ANSWER, expectWholeLoop, NOTE, ROUNDS } from './responses-loop.js';
import { sharedServer, startServer } from './server.js';

const scripted = sharedServer(AGENT);
const responsesOf = ({ url }) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'unused' }).responses;
const hello = { model: 'helper', input: 'Hello' };
const tools = [{ type: 'function', name: 'weather', parameters: { type: 'object' }, strict: false }];

const WAYS = {
  create: (responses, body) => responses.create(body),
  stream: (responses, body) => responses.stream(body).finalResponse(),
};

describe.each(Object.entries(WAYS))('%s', (_, send) => {
  test.each([true, false])('a tool loop with a file, and store: %s', async (store) => {
    const server = scripted(ROUNDS);
    const file = { type: 'input_file', filename: 'note.txt', file_data: NOTE.url };
    let next = { input: [{ role: 'user', content: [file] }] };
    const seen = [];
    for (const _ of ROUNDS) {
      const response = await send(responsesOf(server), { model: 'helper', tools, store, ...next });
      seen.push(response);
      const results = response.output
        .filter(({ type }) => type === 'function_call')
        .map(({ call_id, arguments: json }) => ({
          type: 'function_call_output',
          call_id,
          output: `Sunny in ${JSON.parse(json).city}`,
        }));
      next = store
        ? { previous_response_id: response.id, input: results }
        : { input: [...next.input, ...response.output, ...results] };
    }
    expect([seen.at(-1).output_text, new Set(seen.map(({ id }) => id)).size]).toEqual([ANSWER, 4]);
    await expectWholeLoop(
      server,
      seen.reduce((sum, { usage }) => sum + usage.total_tokens, 0),
    );
  });
});

test('parse, retrieve, branch, compact and delete', async () => {
  const server = scripted([{ text: '{"n": 7}' }, { text: 'Left.' }, { text: 'Right.' }, { text: 'The gist.' }]);
  const responses = responsesOf(server);
  const first = await responses.parse({ ...hello, text: { format: zodTextFormat(z.object({ n: z.int() }), 'n') } });
  expect([first.output_parsed, (await responses.retrieve(first.id)).output_text]).toEqual([{ n: 7 }, '{"n":7}']);
  await responses.create({ ...hello, previous_response_id: first.id });
  const right = await responses.create({ ...hello, previous_response_id: first.id });
  expect(server.model.sent(2)).not.toContain('Left.');
  const { output } = await responses.compact({ model: 'helper', previous_response_id: right.id });
  await responses.create({ model: 'helper', input: [...output, { role: 'user', content: 'More' }] });
  expect(server.model.sent(4)).toMatch(/The gist\..*Right\..*More/);
  await responses.delete(first.id);
  await expect(responses.retrieve(first.id)).rejects.toThrow(OpenAI.NotFoundError);
});

test('a background response is cancelled', async () => {
  const responses = responsesOf(scripted([{ hold: never() }]));
  const { id, status } = await responses.create({ ...hello, background: true });
  expect([status, (await responses.cancel(id)).status]).toEqual(['in_progress', 'cancelled']);
});

test.each([
  ['retrieve', (responses, id, starting_after) => responses.retrieve(id, { stream: true, starting_after })],
  ['stream', (responses, response_id, starting_after) => responses.stream({ response_id, starting_after })],
])('a background stream is picked up again with %s', async (_, reconnect) => {
  const ending = gate();
  const words = Array.from({ length: 20 }, (_, at) => `word${at} `);
  const responses = responsesOf(scripted([{ text: words, gapMs: 2, hold: ending.opened }]));
  const events = [];
  for await (const event of await responses.create({ ...hello, background: true, stream: true }))
    if (events.push(event) && event.delta) break;
  const { id } = events[0].response;
  await until(async () => (await responses.retrieve(id)).output_text === words.join(''));
  const rest = await reconnect(responses, id, events.at(-1).sequence_number);
  ending.open();
  for await (const event of rest) events.push(event);
  expect([events.map(({ delta = '' }) => delta).join(''), events.at(-1).type]).toEqual([
    words.join(''),
    'response.completed',
  ]);
});

test('a background response outlives a crash, and its tool runs once', async () => {
  const script = [{ calls: [call('charge', { label: 'once' })] }, { text: 'Hal', hold: never() }, { text: 'Charged.' }];
  const server = await startServer(script, AGENT);
  const responses = responsesOf(server);
  const events = [];
  for await (const event of await responses.create({ ...hello, background: true, stream: true }))
    if (events.push(event) && event.delta) break;
  await server.restart();
  const { id } = events[0].response;
  const stale = await responses.retrieve(id, { stream: true, starting_after: events.at(-1).sequence_number });
  await expect(Array.fromAsync(stale)).rejects.toMatchObject({ code: 'answer_withdrawn' });
  const { output_text } = await responses.stream({ response_id: id }).finalResponse();
  expect([output_text, server.effects()]).toEqual(['Charged.', ['once']]);
});
