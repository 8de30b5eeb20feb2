import { crc32 } from 'node:zlib';
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createVertex } from '@ai-sdk/google-vertex';
import { createAnthropic as createAnthropic4 } from 'ai-sdk-v4-anthropic';
import { createAmazonBedrock as createAmazonBedrock4 } from 'ai-sdk-v4-bedrock';
import { createGoogle as createGoogle4 } from 'ai-sdk-v4-google';
import { KEY, providersFor } from './provider-calls.js';
import { upstream } from './web-server.js';

// An answer is a list of blocks: { thought }, { text }, { call, input }, or one in the vendor's own form as { raw }.
// Every answer counts 100 tokens of prompt, 60 of them read from a cache, and 20 of output.

export const SIGNATURE = 'c2lnbmVk';
const sse = (event) => `data: ${JSON.stringify(event)}\n\n`;

function claudeBlock({ thought, text, citation, call, input, raw }) {
  if (raw) return [raw];
  if (thought) {
    const deltas = [
      { type: 'thinking_delta', thinking: thought },
      { type: 'signature_delta', signature: SIGNATURE },
    ];
    return [{ type: 'thinking', thinking: '' }, ...deltas];
  }
  if (call) {
    const delta = { type: 'input_json_delta', partial_json: JSON.stringify(input) };
    return [{ type: 'tool_use', id: `id_${call}`, name: call, input: {} }, delta];
  }
  const cited = citation ? [{ type: 'citations_delta', citation }] : [];
  return [{ type: 'text', text: '' }, ...cited, { type: 'text_delta', text }];
}

function claudeFrames(blocks, reason = 'end_turn') {
  const usage = { input_tokens: 30, cache_read_input_tokens: 60, cache_creation_input_tokens: 10 };
  return [
    { type: 'message_start', message: { id: 'msg_1', role: 'assistant', usage } },
    ...blocks
      .map(claudeBlock)
      .flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
    { type: 'message_delta', delta: { stop_reason: reason }, usage: { output_tokens: 20 } },
    { type: 'message_stop' },
  ].map(sse);
}

function geminiFrames(blocks, finishReason = 'STOP') {
  const parts = blocks.map(({ thought, text, call, input, raw }) => {
    if (call) return { functionCall: { name: call, args: input }, thoughtSignature: SIGNATURE };
    return raw ?? (thought ? { text: thought, thought: true } : { text });
  });
  const usageMetadata = {
    promptTokenCount: 100,
    cachedContentTokenCount: 60,
    candidatesTokenCount: 15,
    thoughtsTokenCount: 5,
  };
  return [
    ...parts.map((part) => ({ responseId: 'request-1', candidates: [{ content: { role: 'model', parts: [part] } }] })),
    { candidates: [{ finishReason }], usageMetadata },
    { usageMetadata },
  ].map(sse);
}

/** One message of AWS's binary event stream. */
function awsFrame([type, payload]) {
  const number = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const header = (name, value) => [name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)];
  const headers = Buffer.from([...header(':message-type', 'event'), ...header(':event-type', type)]);
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = Buffer.concat([number(16 + headers.length + body.length), number(headers.length)]);
  const message = Buffer.concat([prelude, number(crc32(prelude)), headers, body]);
  return Buffer.concat([message, number(crc32(message))]);
}

function converseFrames(blocks, stopReason = 'end_turn') {
  const events = blocks.flatMap(({ thought, text, call, input }, contentBlockIndex) => {
    const delta = (fields) => ['contentBlockDelta', { contentBlockIndex, delta: fields }];
    const stop = ['contentBlockStop', { contentBlockIndex }];
    if (thought)
      return [
        delta({ reasoningContent: { text: thought } }),
        delta({ reasoningContent: { signature: SIGNATURE } }),
        stop,
      ];
    if (!call) return [delta({ text }), stop];
    const start = { toolUse: { toolUseId: `id_${call}`, name: call } };
    return [
      ['contentBlockStart', { contentBlockIndex, start }],
      delta({ toolUse: { input: JSON.stringify(input) } }),
      stop,
    ];
  });
  const usage = {
    inputTokens: 30,
    cacheReadInputTokens: 60,
    cacheWriteInputTokens: 10,
    outputTokens: 20,
    totalTokens: 120,
  };
  return [...events, ['messageStop', { stopReason }], ['metadata', { usage }]].map(awsFrame);
}

const CLAUDE = { model: 'claude-sonnet-4-5', frames: claudeFrames, headers: { 'request-id': 'request-1' } };
const GEMINI = { model: 'gemini-3-pro-preview', frames: geminiFrames, headers: {} };
const CONVERSE = {
  model: 'us.anthropic.claude-sonnet-4-5-v1:0',
  frames: converseFrames,
  headers: { 'x-amzn-requestid': 'request-1' },
};

export const PACKAGES = {
  'anthropic v3': { ...CLAUDE, create: createAnthropic },
  'anthropic v4': { ...CLAUDE, create: createAnthropic4 },
  'google v3': { ...GEMINI, create: createGoogleGenerativeAI },
  'google v4': { ...GEMINI, create: createGoogle4 },
  'vertex v3': { ...GEMINI, create: createVertex },
  'bedrock v3': { ...CONVERSE, create: createAmazonBedrock },
  'bedrock v4': { ...CONVERSE, create: createAmazonBedrock4 },
};

/** A real package in front of a scripted vendor. A reply is an answer, or a function of the response and `frames`. */
export async function vendor(name, ...replies) {
  const { create, model, frames, headers } = PACKAGES[name];
  const api = await upstream((_, response) => {
    const reply = replies[api.requests.length - 1] ?? [{ text: 'Done.' }];
    response.setHeaders(new Headers(headers));
    if (typeof reply === 'function') reply(response, frames);
    else send(response, frames(reply));
  });
  // With a key and an address, no package looks for credentials.
  const aiSdk = create({ apiKey: KEY, baseURL: api.url, region: 'us-east-1' });
  const [provider] = providersFor({}, { cloud: { aiSdk } });
  return { api, aiSdk, model, provider, body: (n = -1) => JSON.parse(api.requests.at(n).body) };
}

export function send(response, frames) {
  for (const frame of frames) response.write(frame);
  response.end();
}
