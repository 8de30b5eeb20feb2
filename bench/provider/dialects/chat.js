import { callId, plainText, remembered } from './events.js';

const event = (fields) =>
  `data: ${JSON.stringify({
    id: 'chatcmpl-Bq7Zr2mXv9KdT4sLw0NcYh5EuJa1P',
    object: 'chat.completion.chunk',
    created: 1_750_000_000,
    model: 'scripted-2025-04-14',
    service_tier: 'default',
    system_fingerprint: 'fp_51e1070cf2',
    ...fields,
    obfuscation: 'h3Kq9Zx',
  })}\n\n`;

const choice = (delta, finishReason = null) =>
  event({ choices: [{ index: 0, delta, logprobs: null, finish_reason: finishReason }], usage: null });

const OPENING = choice({ role: 'assistant', content: '', refusal: null });

/** @type {import('./events.js').Dialect} */
export const chat = {
  messagesOf: ({ messages }) => messages.map(({ role, content }) => ({ role, text: plainText(content) })),
  opening: () => OPENING,
  call: (call, index, round) => [
    choice({
      tool_calls: [{ index, id: callId(call, round), type: 'function', function: { name: call.name, arguments: '' } }],
    }),
    ...call.argumentPieces.map((piece) => choice({ tool_calls: [{ index, function: { arguments: piece } }] })),
  ],
  text: remembered((content) => choice({ content })),
  closing({ calls, tokens: { prompt, completion } }) {
    const usage = {
      prompt_tokens: prompt,
      completion_tokens: completion,
      total_tokens: prompt + completion,
      prompt_tokens_details: { cached_tokens: 0, audio_tokens: 0 },
      completion_tokens_details: { reasoning_tokens: 0, audio_tokens: 0 },
    };
    return `${choice({}, calls.length > 0 ? 'tool_calls' : 'stop')}${event({ choices: [], usage })}data: [DONE]\n\n`;
  },
};
