import { eventFrame } from '../../../test/helpers/provider-frames.js';
import { callId, plainText, remembered, SEAL } from './events.js';

const start = (index, block) => eventFrame('content_block_start', { index, content_block: block });
const delta = (index, fields) => eventFrame('content_block_delta', { index, delta: fields });
const stop = (index) => eventFrame('content_block_stop', { index });

const usageOf = ({ prompt, completion }) => ({
  input_tokens: prompt,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
  output_tokens: completion,
});

const THINKING = [
  start(0, { type: 'thinking', thinking: '', signature: '' }),
  delta(0, { type: 'thinking_delta', thinking: 'I should see what is known so far.' }),
  delta(0, { type: 'signature_delta', signature: SEAL }),
  stop(0),
].join('');

/** @type {import('./events.js').Dialect} */
export const anthropic = {
  messagesOf: ({ messages }) =>
    messages.map(({ role, content }) => {
      if (content.at(-1).type === 'tool_use' && content[0].signature !== SEAL)
        throw new Error('Calls came back without their thinking');
      return { role, text: plainText(content) };
    }),
  opening(prompt) {
    const message = {
      id: 'msg_01Bq7Zr2mXv9KdT4sLw0NcYh',
      type: 'message',
      role: 'assistant',
      model: 'scripted',
      content: [],
      stop_reason: null,
      stop_sequence: null,
      usage: { ...usageOf({ prompt, completion: 1 }), service_tier: 'standard' },
    };
    return eventFrame('message_start', { message }) + THINKING;
  },
  call: (call, index, round) => [
    start(index + 1, { type: 'tool_use', id: callId(call, round), name: call.name, input: {} }),
    ...call.argumentPieces.map((piece) => delta(index + 1, { type: 'input_json_delta', partial_json: piece })),
    stop(index + 1),
  ],
  beforeText: start(1, { type: 'text', text: '' }),
  text: remembered((text) => delta(1, { type: 'text_delta', text })),
  closing({ calls, tokens }) {
    const ending = { stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn', stop_sequence: null };
    return [
      calls.length > 0 ? '' : stop(1),
      eventFrame('message_delta', { delta: ending, usage: usageOf(tokens) }),
      eventFrame('message_stop'),
    ].join('');
  },
};
