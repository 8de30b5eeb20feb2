import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { PACKAGES, SIGNATURE, send, vendor } from '../helpers/ai-sdk-vendors.js';
import {
  asHistory,
  ask,
  assistant,
  IMAGE,
  KEY,
  PDF,
  providersFor,
  result,
  start,
  tool,
  user,
} from '../helpers/provider-calls.js';
import { serve } from '../helpers/world.js';

const ALL = Object.keys(PACKAGES);
const only = (pattern) => ALL.filter((name) => pattern.test(name));
const WORK = [{ thought: 'Hm.' }, { text: 'Let me see.' }, { call: 'calculator', input: { expression: '6*7' } }];
const tools = [tool('calculator')];

async function connect(name, ...replies) {
  const cloud = await vendor(name, ...replies);
  const asks = (request) => ask(cloud.provider, { model: cloud.model, ...request });
  return { ...cloud, ask: asks, sent: (n) => JSON.stringify(cloud.body(n)) };
}

function serveWith(cloud, config) {
  return serve(
    { providers: { cloud: { aiSdk: cloud.aiSdk } } },
    { env: { DEFAULT_MODEL: `cloud/${cloud.model}` }, ...config },
  );
}

const refuse = (status, message, headers) => (response) =>
  response
    .writeHead(status, { 'content-type': 'application/json', ...headers })
    .end(JSON.stringify({ type: 'error', message, error: { type: 'error', code: status, status: 'FAILED', message } }));

describe.each(ALL)('%s', (name) => {
  test('an answer reaches the sink', async () => {
    const cloud = await connect(name, WORK);
    const heard = await cloud.ask({ tools });
    expect(heard).toMatchObject({
      thinking: 'Hm.',
      text: 'Let me see.',
      calls: [{ name: 'calculator', arguments: '{"expression":"6*7"}' }],
      usage: {
        prompt: 100,
        cached: 60,
        completion: 20,
        final: true,
        ...(/gemini/.test(cloud.model) ? { reasoning: 5 } : { cacheWrites: 10 }),
      },
      requestId: 'request-1',
      finish: 'stop',
    });
    expect(JSON.stringify(heard.state)).not.toContain('6*7');
  });

  test("a server's tool loop sends signatures back, in order", async () => {
    const cloud = await connect(name, WORK);
    const { steps } = await (await serveWith(cloud)).chat();
    expect(steps.at(-1)).toMatchObject({ type: 'text', content: 'Done.' });
    const { messages, contents } = cloud.body(1);
    const [, answer, results] = messages ?? contents;
    const parts = (answer.content ?? answer.parts).map((part) => JSON.stringify(part));
    expect(parts).toEqual(['Hm.', 'Let me see.', '6*7'].map((words) => expect.stringContaining(words)));
    expect(parts.map((part) => part.includes(SIGNATURE))).toEqual([!contents, false, Boolean(contents)]);
    expect(JSON.stringify(results)).toContain('42');
  });

  test.each(['message', 'result'])('an image and a PDF in a %s are sent as files', async (place) => {
    const cloud = await connect(name);
    const messages =
      place === 'message'
        ? [user('Go', IMAGE, PDF)]
        : [user('Go'), assistant('', 'a'), result('a', 'Here', [IMAGE, PDF])];
    await cloud.ask({ tools, messages });
    for (const data of ['AAAA', 'BBBB']) expect(cloud.sent()).toMatch(new RegExp(`"(data|bytes)":"${data}"`));
    expect(cloud.sent()).toContain('jpeg');
  });

  test('an image goes by address only where the vendor fetches it', async () => {
    const cloud = await connect(name);
    const url = 'https://example.invalid/a.png';
    const { ignored } = await cloud.ask({ messages: [user('Go', { type: 'image_url', image_url: { url } })] });
    const fetches = !name.startsWith('bedrock');
    expect([cloud.sent().includes(url), ignored.includes('attachments')]).toEqual([fetches, !fetches]);
  });

  test('thinking is asked for on v4, and reported as ignored on v3', async () => {
    const cloud = await connect(name);
    const { ignored } = await cloud.ask({ thinking: 'high' });
    expect(ignored).toEqual(name.endsWith('v3') ? ['thinking'] : []);
    expect(/budget_tokens|"includeThoughts":true/.test(cloud.sent())).toBe(name.endsWith('v4'));
  });

  test('state that a caller has spoilt is left out', async () => {
    const cloud = await connect(name, WORK);
    const [answer, ...results] = asHistory(await cloud.ask({ tools }));
    answer.state.parts = [null, 7, { hosted: { type: 'file', data: 'planted' } }, { text: 3, metadata: { google: 1 } }];
    await cloud.ask({ tools, messages: [user('Go'), answer, ...results] });
    for (const words of ['Let me see.', '6*7']) expect(cloud.sent()).toContain(words);
    expect(cloud.sent()).not.toContain('planted');
  });

  test.each([
    [429, 'Slow down', { code: 'rate_limited', retryAfterMs: 7000, retryable: true }],
    [401, `Wrong: ${KEY}`, { code: 'provider_auth', retryable: false }],
    [400, `Not for ${KEY}`, { code: 'provider_rejected', message: expect.stringContaining('Not for [hidden]') }],
    [400, 'prompt is too long: 9000 tokens > 8000 maximum', { code: 'context_overflow', contextWindow: 8000 }],
    [503, 'Busy', { code: 'provider_unavailable', retryable: true }],
  ])('%i "%s" is classified', async (status, message, expected) => {
    const cloud = await connect(name, refuse(status, message, { 'retry-after': '7' }));
    const error = await cloud.ask().catch((thrown) => thrown);
    expect(error).toMatchObject(expected);
    expect(error.message).not.toContain(KEY);
    expect(cloud.api.requests).toHaveLength(1);
  });

  test('a stream that ends early is an error', async () => {
    const cloud = await connect(name, (response, frames) => send(response, frames(WORK).slice(0, -2)));
    await expect(cloud.ask({ tools })).rejects.toMatchObject({
      retryable: true,
      message: expect.stringContaining('before the answer was complete'),
    });
  });

  test('a connection that breaks is worth another try', async () => {
    const cloud = await connect(
      name,
      (response) => response.destroy(),
      (response, frames) => response.write(frames(WORK)[0], () => response.destroy()),
    );
    await expect(cloud.ask()).rejects.toMatchObject({ code: 'provider_unavailable', retryable: true });
    await expect(cloud.ask()).rejects.toMatchObject({ code: 'provider_unavailable', retryable: true });
  });

  test('an abort rejects with its reason, and closes the socket', async () => {
    let closed;
    const cloud = await connect(name, (response, frames) => {
      closed = once(response, 'close');
      for (const frame of frames([{ text: 'So' }]).slice(0, -2)) response.write(frame);
    });
    const controller = new AbortController();
    const { heard, outcome } = start(cloud.provider, { model: cloud.model }, controller.signal);
    await expect.poll(() => heard.text).toBe('So');
    controller.abort(new Error('Enough'));
    const before = structuredClone(heard);
    await expect(outcome).rejects.toBe(controller.signal.reason);
    await closed;
    expect(heard).toEqual(before);
  });
});

describe.each(only(/anthropic/))('Claude through %s', (name) => {
  test('settings arrive, or are reported', async () => {
    const cloud = await connect(name);
    const { ignored } = await cloud.ask({
      system: 'Be brief.',
      tools,
      toolChoice: 'required',
      parallelToolCalls: false,
      maxTokens: 50,
      temperature: 0.5,
      stop: ['END'],
      seed: 1,
      frequencyPenalty: 1,
      options: { anthropic: { metadata: { userId: 'u' } } },
    });
    expect(cloud.body()).toMatchObject({
      system: [{ text: 'Be brief.' }],
      tool_choice: { type: 'any', disable_parallel_tool_use: true },
      max_tokens: 50,
      temperature: 0.5,
      stop_sequences: ['END'],
      metadata: { user_id: 'u' },
    });
    expect(ignored.sort()).toEqual(['frequency_penalty', 'seed']);
  });

  test.each([
    ['max_tokens', 'length'],
    ['refusal', 'refusal'],
    ['pause_turn', 'pause'],
  ])('%s finishes as %s', async (reason, finish) => {
    const cloud = await connect(name, (response, frames) => send(response, frames([{ text: 'So' }], reason)));
    expect(await cloud.ask()).toMatchObject({ finish });
  });

  test('an error inside a stream that stays open is classified', async () => {
    const cloud = await connect(name, (response, frames) => {
      response.write(frames(WORK).slice(0, 3).join(''));
      response.write('data: {"type":"error","error":{"type":"rate_limit_error","message":"Wait"}}\n\n');
    });
    await expect(cloud.ask()).rejects.toMatchObject({ code: 'rate_limited', message: expect.stringContaining('Wait') });
  });

  test('a hosted search is shown, cited, and sent back after a pause', async () => {
    const page = { url: 'https://example.invalid/tides', title: 'Tides' };
    const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'tides' } };
    const found = {
      type: 'web_search_tool_result',
      tool_use_id: search.id,
      content: [{ type: 'web_search_result', ...page, encrypted_content: 'sealed', page_age: null }],
    };
    const citation = { type: 'web_search_result_location', ...page, cited_text: 'Noon', encrypted_index: 'index' };
    const blocks = [{ raw: search }, { raw: found }, { text: 'It is ' }, { text: 'at noon.', citation }];
    const cloud = await connect(name, (response, frames) => send(response, frames(blocks, 'pause_turn')));
    const api = await serveWith(cloud, {
      hostedTools: { web: { cloud: cloud.aiSdk.tools.webSearch_20250305({ maxUses: 2 }) } },
    });
    const { steps } = await api.chat({ tools: ['web'], tool_choice: { type: 'function', function: { name: 'web' } } });

    expect(cloud.body(0)).toMatchObject({
      tools: [{ type: 'web_search_20250305', max_uses: 2 }],
      tool_choice: { name: 'web_search' },
    });
    const last = (type) => steps.findLast((step) => step.type === type);
    expect(last('tool_call')).toMatchObject({ name: 'web', hosted: true });
    expect(last('tool_result')).toMatchObject({ hosted: true, sources: [page] });
    const cited = steps.findLast((step) => step.type === 'text' && step.sources);
    expect(cited.sources).toEqual([name.endsWith('v4') ? { ...page, start: 6, end: 14 } : page]);
    expect(cloud.body(1).messages.at(-1).content).toMatchObject([
      search,
      found,
      { text: 'It is ' },
      { text: 'at noon.' },
    ]);
  });
});

describe.each(only(/anthropic|bedrock/))('Claude through %s', (name) => {
  test('is cached on request, at the system prompt and at the end', async () => {
    const cloud = await connect(name);
    const request = { system: 'Be brief.', tools, messages: [user('Go'), assistant('', 'a'), result('a')] };
    const marks = () => {
      const { system, messages } = cloud.body();
      return [system, ...messages].map((part) => /cache_control|cachePoint/.test(JSON.stringify(part)));
    };
    await cloud.ask(request);
    expect(marks()).not.toContain(true);
    await cloud.ask({ ...request, cache: { lifetime: 'long', group: 'g', session: 's' } });
    expect(marks()).toEqual([true, false, false, true]);
    expect(cloud.sent().includes('"ttl":"1h"')).toBe(name.startsWith('anthropic'));
  });

  test('gets its thinking back only under the prompt that it was signed for', async () => {
    const cloud = await connect(name, WORK);
    const messages = [user('Go'), ...asHistory(await cloud.ask({ tools }))];
    await cloud.ask({ tools, messages });
    expect(cloud.sent()).toContain(SIGNATURE);
    await cloud.ask({ tools, messages, system: 'Changed.' });
    expect(cloud.sent()).not.toContain(SIGNATURE);
  });
});

test.each(only(/bedrock/))('%s keeps the results when no tool may be called', async (name) => {
  const cloud = await connect(name);
  await cloud.ask({ tools, toolChoice: 'none', messages: [user('Go'), assistant('', 'a'), result('a', 'forty-two')] });
  expect(cloud.sent()).toContain('forty-two');
  expect(cloud.body().toolConfig).toBeUndefined();
});

describe.each(only(/google|vertex/))('Gemini through %s', (name) => {
  test('takes every sampling setting, and schemas without references', async () => {
    const cloud = await connect(name);
    const sampling = { temperature: 0.5, topP: 0.9, seed: 1, frequencyPenalty: 0.1, presencePenalty: 0.2 };
    const parameters = { type: 'object', properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: { type: 'string' } } };
    const { ignored } = await cloud.ask({ ...sampling, parallelToolCalls: false, tools: [tool('work', parameters)] });
    expect(cloud.body().generationConfig).toMatchObject(sampling);
    expect(cloud.sent()).toContain('"a":{"type":"string"}');
    expect(cloud.sent()).not.toContain('$ref');
    expect(ignored).toEqual(['parallel_tool_calls']);
  });

  test('gets the results of parallel calls in one turn', async () => {
    const cloud = await connect(name);
    await cloud.ask({ tools, messages: [user('Go'), assistant('', 'a', 'b'), result('a'), result('b')] });
    expect(cloud.body().contents.map(({ parts }) => parts.length)).toEqual([1, 2, 2]);
  });

  test('gets back a signature that came on a last, empty text', async () => {
    const cloud = await connect(name, [{ text: 'So' }, { raw: { text: '', thoughtSignature: SIGNATURE } }]);
    await cloud.ask({ messages: [user('Go'), ...asHistory(await cloud.ask()), user('More')] });
    expect(cloud.body().contents[1].parts).toEqual([{ text: 'So', thoughtSignature: SIGNATURE }]);
  });

  test('searches as a hosted tool, and gets the search back', async () => {
    const search = { toolType: 'GOOGLE_SEARCH_WEB', id: 's1' };
    const parts = [
      { toolCall: { ...search, args: { queries: ['tides'] } }, thoughtSignature: SIGNATURE },
      { toolResponse: { ...search, response: { hits: 1 } }, thoughtSignature: SIGNATURE },
    ];
    const cloud = await connect(name, [...parts.map((raw) => ({ raw })), ...WORK]);
    const api = await serveWith(cloud, { hostedTools: { web: { cloud: cloud.aiSdk.tools.googleSearch({}) } } });
    const { steps } = await api.chat({ tools: ['web', 'calculator'] });
    expect(steps.findLast((step) => step.hosted)).toMatchObject({ type: 'tool_result', name: 'web' });
    expect(cloud.body(1).contents[1].parts.slice(0, 2)).toEqual(parts);
  });

  test('runs code as a hosted tool', async () => {
    const code = { executableCode: { language: 'PYTHON', code: 'print(42)' } };
    const output = { codeExecutionResult: { outcome: 'OUTCOME_OK', output: '42' } };
    const cloud = await connect(name, [{ raw: code }, { raw: output }, ...WORK]);
    const api = await serveWith(cloud, {
      hostedTools: { python: { cloud: { type: 'provider', id: 'google.code_execution', args: {} } } },
    });
    const { steps } = await api.chat({ tools: ['python', 'calculator'] });
    expect(cloud.body(0).tools).toContainEqual({ codeExecution: {} });
    expect(steps.findLast((step) => step.hosted)).toMatchObject({
      type: 'tool_result',
      name: 'python',
      content: expect.stringContaining('42'),
    });
    expect(cloud.body(1).contents[1].parts.slice(0, -WORK.length)).toEqual(name.endsWith('v4') ? [code, output] : []);
  });
});

test.each(only(/anthropic|google/))("%s enforces an answer's schema only without tools", async (name) => {
  const cloud = await connect(name);
  const responseSchema = {
    type: 'object',
    properties: { verdict: { type: 'string' } },
    required: ['verdict'],
    additionalProperties: false,
  };
  await cloud.ask({ responseSchema });
  expect(cloud.sent()).toContain('verdict');
  expect(cloud.body().tools).toBeUndefined();
  await cloud.ask({ responseSchema, tools });
  expect(cloud.sent()).not.toContain('verdict');
});

describe('a wrong setup', () => {
  const throws = () => {
    throw new RangeError('hunter2');
  };

  test.each([
    [throws, 'the function at providers.cloud.aiSdk threw RangeError'],
    [() => 'gpt', 'returned no AI SDK language model'],
    [() => ({ specificationVersion: 'v2', doStream() {} }), 'specification v2. Use a package for v3 or v4'],
    [() => ({ specificationVersion: 'v3', doStream: throws }), 'failed in its AI SDK package (RangeError)'],
  ])('is named, without what was thrown: %#', async (aiSdk, words) => {
    const error = await ask(providersFor({}, { cloud: { aiSdk } })[0]).catch((thrown) => thrown);
    expect(error).toMatchObject({ retryable: false, message: expect.stringContaining(words) });
    expect(error.message).not.toContain('hunter2');
  });

  test("a hosted tool in the vendor's own form is refused", async () => {
    const cloud = await connect('anthropic v3');
    const hostedTools = [{ name: 'web', definition: { type: 'web_search_20250305' } }];
    await expect(cloud.ask({ hostedTools })).rejects.toThrow('cannot take hostedTools.web');
  });
});

test('a model that ignores an abort is not waited for, nor heard', async () => {
  let source;
  let isCancelled = false;
  const stream = new ReadableStream({
    start(controller) {
      source = controller;
    },
    cancel() {
      isCancelled = true;
    },
  });
  const aiSdk = () => ({ specificationVersion: 'v4', doStream: async () => ({ stream }) });
  const controller = new AbortController();
  const { heard, outcome } = start(providersFor({}, { cloud: { aiSdk } })[0], {}, controller.signal);
  source.enqueue({ type: 'text-delta', id: '0', delta: 'Early' });
  await expect.poll(() => heard.text).toBe('Early');
  controller.abort();
  await expect(outcome).rejects.toBe(controller.signal.reason);
  source.enqueue({ type: 'text-delta', id: '0', delta: 'Late' });
  await expect.poll(() => isCancelled).toBe(true);
  expect(heard.text).toBe('Early');
});
