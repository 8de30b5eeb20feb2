import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, KEY, providersFor, start, tool, user } from '../helpers/provider-calls.js';
import { chatFrame, encoders } from '../helpers/provider-frames.js';
import { DIALECTS } from '../helpers/scripted-provider.js';

const WIDE = 'ь北🌍';
const TURN = {
  thinking: ['Hm ', WIDE],
  text: [WIDE, '\r\ndata: x\n\n'],
  calls: [
    { id: 'a', name: 'work', args: JSON.stringify({ word: `${WIDE} and more` }) },
    { id: 'b', name: 'work', args: '{}' },
  ],
  usage: { prompt: 7, completion: 3 },
};
const EXPECTED = {
  thinking: TURN.thinking.join(''),
  text: TURN.text.join(''),
  calls: TURN.calls.map(({ id, name, args }) => ({ id, name, arguments: args })),
  usage: { prompt: 7, completion: 3, final: true },
  finish: 'stop',
};

function streamOf(dialect) {
  const request = { input: [], messages: [], stream_options: { include_usage: true } };
  const { content, ping, ending } = encoders[dialect](TURN, request);
  return content.join(ping) + ending;
}

function cutAt(bytes, cuts) {
  const edges = [...new Set([0, ...cuts, bytes.length])].sort((a, b) => a - b);
  return edges.slice(1).map((end, position) => bytes.subarray(edges[position], end));
}

describe.each(DIALECTS)('%s', (dialect) => {
  test.each(['request-id', 'apim-request-id', 'x-amzn-requestid'])("takes the request's id from %s", async (header) => {
    const { ask } = await connect(dialect, [{ text: 'ok', headers: { [header]: 'req_2' } }]);
    expect((await ask()).requestId).toBe('req_2');
  });

  test('streams thinking, text and parallel calls', async () => {
    const { ask } = await connect(dialect, [{ ...TURN, headers: { 'x-request-id': 'req_1' } }]);
    expect(await ask({ tools: [tool('work')] })).toMatchObject({ ...EXPECTED, requestId: 'req_1' });
  });

  test('reads a stream that comes one byte at a time', async () => {
    const bytes = Buffer.from(`\ufeff${streamOf(dialect).replaceAll('\n', '\r\n')}`);
    const { ask } = await connect(dialect, [{ raw: cutAt(bytes, bytes.keys()) }]);
    expect(await ask()).toMatchObject(EXPECTED);
  });

  test('any split of the bytes, with any line ending, gives the same answer', async () => {
    const { ask, model } = await connect(dialect, [{ raw: streamOf(dialect) }]);
    const whole = await ask();
    const cuts = fc.array(fc.nat(), { maxLength: 60, size: 'max' });
    const property = fc.asyncProperty(fc.constantFrom('\n', '\r\n', '\r'), cuts, async (lineEnd, points) => {
      const bytes = Buffer.from(streamOf(dialect).replaceAll('\n', lineEnd));
      const inside = points.map((point) => point % bytes.length);
      model.script = [{ raw: cutAt(bytes, inside) }];
      expect(await ask()).toEqual(whole);
    });
    await fc.assert(property, { seed: 7, numRuns: 60 });
  });

  test.each(['length', 'refusal'])('reports the finish %s', async (finish) => {
    const { ask } = await connect(dialect, [{ text: 'So', finish }]);
    expect(await ask()).toMatchObject({ text: 'So', finish });
  });

  test.each(['eof', 'reset', 'error'])('a stream that ends in %s is a retryable failure', async (end) => {
    const { ask } = await connect(dialect, [{ text: ['a', 'b', 'c'], end }]);
    await expect(ask()).rejects.toMatchObject({ code: 'provider_unavailable', retryable: true });
  });

  test('pings are no sign of life', async () => {
    const { content, ping, ending } = encoders[dialect](TURN, { input: [], messages: [] });
    const { ask } = await connect(dialect, [{ raw: content.join('') + ending }, { raw: content.join(ping) + ending }]);
    const { signsOfLife } = await ask();
    expect(signsOfLife).toBeGreaterThan(0);
    expect(await ask()).toMatchObject({ signsOfLife });
  });

  test.each([
    ['before the headers', { delayMs: 60_000 }, ''],
    ['in the middle of the text', { text: 'Hello', end: 'pings' }, 'Hello'],
  ])('an abort %s closes the socket', async (_, turn, text) => {
    const { provider, model } = await connect(dialect, [turn]);
    const controller = new AbortController();
    const { heard, outcome } = start(provider, {}, controller.signal);
    await expect.poll(() => [model.openSockets, heard.text]).toEqual([1, text]);
    controller.abort(new Error('stopped'));
    await expect(outcome).rejects.toThrow('stopped');
    await expect.poll(() => model.openSockets).toBe(0);
  });

  test('a call that is already aborted sends nothing', async () => {
    const { provider, model, ask } = await connect(dialect);
    await expect(start(provider, {}, AbortSignal.abort(new Error('early'))).outcome).rejects.toThrow('early');
    await ask();
    expect(model.requests).toHaveLength(1);
  });

  test('sockets are used again', async () => {
    const { ask, model } = await connect(dialect, [{ raw: streamOf(dialect) }]);
    for (let call = 0; call < 20; call++) await ask();
    expect(model.connections).toBeLessThan(5);
  });
});

test('a response that stays open after its end marker is answered at once, and closed later', async () => {
  const { ask, model } = await connect('anthropic', [{ raw: streamOf('anthropic'), end: 'pings' }]);
  expect(await ask()).toMatchObject(EXPECTED);
  expect(model.openSockets).toBe(1);
  await expect.poll(() => model.openSockets).toBe(0);
});

test.each(['eof', 'reset', 'pings'])('a finish reason followed by %s, without [DONE], is a success', async (end) => {
  const { ask } = await connect('chat', [{ raw: chatFrame({ content: 'Whole' }, 'stop'), end }]);
  expect(await ask()).toMatchObject({ text: 'Whole', finish: 'stop' });
});

test('[DONE] without a finish reason or a last blank line is a success', async () => {
  const { ask } = await connect('chat', [{ raw: `${chatFrame({ content: 'Whole' })}data:[DONE]` }]);
  expect(await ask()).toMatchObject({ text: 'Whole', finish: 'stop' });
});

test('a large request is sent whole to a gateway that begins its response before it has read it', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  const [provider] = providersFor({}, { gateway: { api: 'chat', baseUrl, apiKey: KEY } });
  // More than the sockets' buffers take.
  const text = 'a'.repeat(16e6);
  const { heard, outcome } = start(provider, { messages: [user(text)] });
  const [request, response] = await once(server, 'request');
  response.writeHead(200, { 'content-type': 'text/event-stream', 'x-request-id': 'early' }).flushHeaders();
  await expect.poll(() => heard.requestId).toBe('early');
  const answering = json(request).then(({ messages }) => {
    response.end(streamOf('chat'));
    return messages[0].content.length;
  });
  expect(await Promise.all([outcome, answering])).toMatchObject([{ finish: 'stop' }, text.length]);
});

test('a broken event fails the answer, and is not skipped', async () => {
  const { ask } = await connect('chat', [{ raw: `data: {"choices":[\n\n${chatFrame({ content: 'b' }, 'stop')}` }]);
  await expect(ask()).rejects.toMatchObject({ code: 'provider_unavailable' });
});
