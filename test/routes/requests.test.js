import { expect, test } from 'vitest';
import { world } from '../helpers/world.js';

const hello = { role: 'user', content: 'Hello' };

test('bad requests are refused with their cause, and reach no model', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  const cases = [
    ['{"message": ', 'invalid_json', /not valid JSON/],
    [Buffer.from('{"message": "caf\xe9"}', 'latin1'), 'invalid_json', /UTF-8/],
    ['[]', 'invalid_request', /JSON object/],
    ['', 'invalid_request', /Give a message/],
    [{ messages: [] }, 'invalid_request', /at least one/],
    [{ message: ' ' }, 'invalid_request', /message: must not be blank/],
    [{ message: 'a', messages: [hello] }, 'invalid_request', /not both/],
    [{ message: 'a', maxIterations: 2 }, 'unknown_field', /"maxIterations".*"max_iterations"/],
    [{ message: 'a', thinking: 'hard' }, 'invalid_request', /thinking: expected boolean or "minimal"/],
    [{ messages: [hello, { role: 'robot' }] }, 'invalid_request', /messages\[1\]\.role/],
    [
      { messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'file:///a.png' } }] }] },
      'invalid_request',
      /content\[0\]\.image_url\.url/,
    ],
    [{ message: 'a', tools: ['calculater'] }, 'unknown_tool', /"calculater".*"calculator"/],
    [{ message: 'a', tools: ['github.*'] }, 'unknown_tool', /github/],
    [{ message: 'a', tools: [], tool_choice: 'required' }, 'invalid_request', /no tool is selected/],
    [{ message: 'a', tool_choice: { name: 'nope' } }, 'unknown_tool', /nope/],
    [{ messages: Array(10_001).fill(0) }, 'invalid_request', /^messages: at most 10000 entries are allowed$/],
    [{ message: 'a', tools: Array(513).fill('a') }, 'invalid_request', /at most 512/],
    [{ messages: [{ role: 'user', content: Array(300_000).fill(1) }] }, 'invalid_request', /more than 250000 values/],
    [{ messages: [{ role: 'user', content: Array(1001).fill(1) }] }, 'invalid_request', /content: at most 1000/],
    [{ messages: [...Array(99).fill(hello), 1, 1] }, 'invalid_request', /^messages\[99\][^;]*$/],
    [
      {
        messages: [
          { role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,not base64!' } }] },
        ],
      },
      'invalid_request',
      /plain base64/,
    ],
    ['['.repeat(1_000_000), 'invalid_request', /deeper than 64/],
  ];
  for (const [body, code, message] of cases) {
    expect(await api.post('/chat', body)).toMatchObject({
      status: 400,
      body: { error: { code, message: expect.stringMatching(message) } },
    });
  }
  expect(model.requests).toEqual([]);
});

test('a body over 20 MB is refused with the limit', async () => {
  const { api } = await world([]);
  const { status, body } = await api.post('/chat', { message: 'x'.repeat(21 * 2 ** 20) });
  expect([status, body.error.message]).toEqual([413, 'The body is larger than 20 MB.']);
});

test('JSON is read as people send it', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  const json = JSON.stringify({ message: `[[[ "é" \\`.repeat(40), stream: false, model: null });
  for (const type of ['application/x-www-form-urlencoded', 'text/plain', 'nonsense']) {
    for (const body of [json, `\ufeff${json}\r\n`, Buffer.from(`\ufeff${json}`, 'utf16le')]) {
      expect((await api.with({ 'content-type': type }).post('/chat', body)).body.content).toBe('ok');
      expect(model.sent(-1)).toContain('é');
    }
  }
});

test('a name with no known provider goes whole to the default one', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  expect((await api.chat({ model: 'meta/llama' })).model).toBe('chat/meta/llama');
  expect(model.requests[0].body.model).toBe('meta/llama');
});

test('what is not there is a 404, and a foreign event id a 400', async () => {
  const { api } = await world([{ text: 'ok' }]);
  for (const path of ['/nothing', '/runs/%00', `/runs/${'0'.repeat(26)}/events`]) {
    expect(await api.request('GET', path)).toMatchObject({ status: 404, body: { error: { code: 'not_found' } } });
  }
  const { run_id } = await api.chat();
  for (const id of ['junk', 'OTHER:1', `${run_id}:999`]) {
    expect((await api.with({ 'last-event-id': id }).request('GET', `/runs/${run_id}/events`)).status).toBe(400);
  }
});

test('tools and models are listed', async () => {
  const { api } = await world([]);
  expect((await api.get('/tools')).data).toMatchObject([
    { name: 'calculator', parameters: { required: ['expression'] } },
    { name: 'current_time' },
  ]);
  expect((await api.get('/models')).data[0]).toEqual({ id: 'chat/m', provider: 'chat', default: true });
});
