import { describe, expect, test } from 'vitest';
import { ProviderError } from '../../src/model/provider.ts';
import { freePort } from '../helpers/free-port.js';
import { connect, KEY, providerAt } from '../helpers/provider-calls.js';
import { chatFrame, dataFrame, eventFrame } from '../helpers/provider-frames.js';
import { DIALECTS } from '../helpers/scripted-provider.js';

const error = (fields) => ({ error: { message: 'No.', ...fields } });

async function failureOf(dialect, turn) {
  const { ask, model } = await connect(dialect, [turn]);
  const failure = await ask().catch((thrown) => thrown);
  expect(failure).toBeInstanceOf(ProviderError);
  expect(model.requests).toHaveLength(1);
  return failure;
}

describe.each(DIALECTS)('%s', (dialect) => {
  test.each([
    [401, error(), 'provider_auth', false],
    [400, [error({ code: 400, message: 'API key not valid.' })], 'provider_auth', false],
    [402, error(), 'provider_quota', false],
    [429, error({ type: 'insufficient_quota' }), 'provider_quota', false],
    [429, error({ details: { error_code: 'enforced_spend_limit_reached' } }), 'provider_quota', false],
    [429, error({ code: 'slow_down' }), 'rate_limited', true],
    [400, error({ code: 'context_length_exceeded' }), 'context_overflow', false],
    [400, error({ message: 'prompt is too long: 9 tokens > 8 maximum' }), 'context_overflow', false],
    [400, error({ code: 'tool_use_failed' }), 'provider_rejected', true],
    [404, error(), 'provider_rejected', false],
    [307, '', 'provider_rejected', false],
    [500, error({ message: 'tools param requires --jinja flag' }), 'provider_rejected', false],
    [502, '<html>Bad gateway</html>', 'provider_unavailable', true],
    [529, error({ type: 'overloaded_error' }), 'provider_unavailable', true],
  ])('%i %j is %s', async (status, body, code, retryable) => {
    expect(await failureOf(dialect, { status, body })).toMatchObject({ code, retryable });
  });

  test.each(
    [{ message: 'Bad model' }, { error: 'Bad model' }, [error({ message: 'Bad model' })], 'Bad model'].map((body) => [
      body,
    ]),
  )("the provider's words are found in %j", async (body) => {
    expect((await failureOf(dialect, { status: 400, body })).message).toContain('answered 400: "Bad model"');
  });

  test('a refused key is not quoted, and the message says where to set it', async () => {
    const { message } = await failureOf(dialect, { status: 401, body: error({ message: `Bad: ${KEY}, sk-ab***yz` }) });
    expect(message).toContain('Bad: [hidden], [hidden]');
    expect(message).toContain(`providers.${dialect}.apiKey`);
  });

  test('a server that is down is named with the cause', async () => {
    const { ask } = providerAt(dialect, `http://127.0.0.1:${await freePort()}`);
    const message = expect.stringMatching(`^Provider ${dialect} could not be reached \\(ECONNREFUSED\\)`);
    await expect(ask()).rejects.toMatchObject({ code: 'provider_unavailable', retryable: true, message });
  });
});

test.each([
  [{ 'retry-after': '2' }, 2000],
  [{ 'retry-after': '2', 'retry-after-ms': '150' }, 150],
  [{ 'retry-after': 'Wed, 21 Oct 2015 07:28:00 GMT' }, 0],
  [{ 'retry-after': 'soon' }, undefined],
  [{}, undefined],
])('%j asks for a wait of %s ms', async (headers, wait) => {
  expect((await failureOf('chat', { status: 429, headers })).retryAfterMs).toBe(wait);
});

test.each([
  [
    'chat',
    `event: error\n${dataFrame(error({ code: 'tool_use_failed', status_code: 400 }))}`,
    'provider_rejected',
    true,
  ],
  ['chat', chatFrame({}, 'length') + dataFrame(error({ code: 429 })), 'rate_limited', true],
  ['chat', chatFrame({}, 'error'), 'provider_unavailable', true],
  ['responses', eventFrame('error', { code: 'context_length_exceeded' }), 'context_overflow', false],
  [
    'responses',
    eventFrame('response.failed', { response: error({ code: 'insufficient_quota' }) }),
    'provider_quota',
    false,
  ],
  [
    'anthropic',
    eventFrame('message_delta', { delta: { stop_reason: 'schema_enforcement_failed' } }),
    'provider_rejected',
    true,
  ],
])('an error inside a 200, row %#: %s', async (dialect, raw, code, retryable) => {
  expect(await failureOf(dialect, { raw })).toMatchObject({ code, retryable });
});

test('a 200 that is no event stream says so, or gives its own error', async () => {
  const page = await failureOf('chat', { raw: '<html>Welcome</html>', headers: { 'content-type': 'text/html' } });
  expect(page).toMatchObject({ retryable: false, message: expect.stringContaining('base URL') });
  const turn = { raw: JSON.stringify(error({ code: 402 })), headers: { 'content-type': 'application/json' } };
  expect((await failureOf('chat', turn)).code).toBe('provider_quota');
});

test.each([
  ["This model's maximum context length is 1048565 tokens. However, you requested 1250025 tokens", 1_048_565],
  ['request (2009 tokens) exceeds the available context size (512 tokens), try increasing it', 512],
  ['prompt is too long: 3333404 tokens > 200000 maximum', 200_000],
  ['The input token count (9) exceeds the maximum number of tokens allowed (8).', 8],
  ['Your input exceeds the context window of this model.', undefined],
])('"%s" names a window of %s', async (message, contextWindow) => {
  const failure = await failureOf('chat', { status: 400, body: error({ message }) });
  expect(failure).toMatchObject({ code: 'context_overflow', contextWindow });
});

test.each([
  ['anthropic', 'claude-haiku-4-5-20251001', 200_000],
  ['anthropic', 'm', undefined],
  ['chat', 'gpt-4', undefined],
])('at %s, %s is known to have a window of %s', async (kind, model, tokens) => {
  expect((await connect(kind)).provider.contextWindow(model)).toBe(tokens);
});
