// Server-sent events with every field that OpenAI's Chat Completions sends, so that they cost as much to read.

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

export const openingChunk = choice({ role: 'assistant', content: '', refusal: null });

// Remembered, because the provider shares the machine with the server that is being measured.
const textChunks = new Map();

export function textChunk(content) {
  if (!textChunks.has(content)) textChunks.set(content, Buffer.from(choice({ content })));
  return textChunks.get(content);
}

export const toolCallChunks = ({ name, argumentPieces }, index, round) => [
  choice({ tool_calls: [{ index, id: `call_${name}_${round}`, type: 'function', function: { name, arguments: '' } }] }),
  ...argumentPieces.map((piece) => choice({ tool_calls: [{ index, function: { arguments: piece } }] })),
];

export const toolCallTextChunks = ({ name, argumentPieces }) =>
  ['<tool', '_call>', `{"name": "${name}", "arguments": `, ...argumentPieces, '}</tool', '_call>'].map(textChunk);

export function closingChunks(finishReason, completionTokens) {
  const usage = {
    prompt_tokens: 80,
    completion_tokens: completionTokens,
    total_tokens: 80 + completionTokens,
    prompt_tokens_details: { cached_tokens: 0, audio_tokens: 0 },
    completion_tokens_details: { reasoning_tokens: 0, audio_tokens: 0 },
  };
  return `${choice({}, finishReason)}${event({ choices: [], usage })}data: [DONE]\n\n`;
}
