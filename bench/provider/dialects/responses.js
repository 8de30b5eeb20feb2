import { eventFrame } from '../../../test/helpers/provider-frames.js';
import { textOf } from '../script.js';
import { callId, plainText, remembered, SEAL } from './events.js';

const event = (type, fields) => eventFrame(`response.${type}`, { sequence_number: 1, ...fields });
const delta = (type, at, fields) => event(`${type}.delta`, { ...at, ...fields, obfuscation: 'h3Kq9Zx' });

const response = (status, output = [], usage = null) => ({
  response: {
    id: 'resp_0c1f7e52a9d34b68e5f0a7c3d1b9e4f26a8c0d5b7e3f1a92',
    object: 'response',
    created_at: 1_750_000_000,
    status,
    error: null,
    incomplete_details: null,
    model: 'scripted-2025-04-14',
    output,
    parallel_tool_calls: true,
    reasoning: { effort: 'medium', summary: null },
    service_tier: 'default',
    store: false,
    text: { format: { type: 'text' }, verbosity: 'medium' },
    tool_choice: 'auto',
    truncation: 'disabled',
    usage,
    metadata: {},
  },
});

const REASONING = { id: 'rs_0c1f7e52a9d34b68e5f0', type: 'reasoning', summary: [], encrypted_content: SEAL };
const OPENING = [
  event('created', response('in_progress')),
  event('in_progress', response('in_progress')),
  event('output_item.added', { output_index: 0, item: { ...REASONING, encrypted_content: undefined } }),
  event('output_item.done', { output_index: 0, item: REASONING }),
].join('');

const IN_TEXT = { item_id: 'msg_0c1f7e52a9d34b68e5f0', output_index: 1, content_index: 0 };
const partOf = (text) => ({ type: 'output_text', annotations: [], logprobs: [], text });
const messageOf = (status, content) => ({ id: IN_TEXT.item_id, type: 'message', status, role: 'assistant', content });

const itemOf = (call, round) => ({
  id: `fc_${callId(call, round)}`,
  type: 'function_call',
  status: 'completed',
  arguments: call.argumentPieces.join(''),
  call_id: callId(call, round),
  name: call.name,
});

/** @type {import('./events.js').Dialect} */
export const responses = {
  // Each of this provider's answers begins with its reasoning, so that item stands for the whole.
  messagesOf: ({ input }) =>
    input.flatMap(({ type, role, content, output }, at) => {
      if (type === 'function_call' || input[at - 1]?.type === 'reasoning') return [];
      return { role: type === 'reasoning' ? 'assistant' : (role ?? 'tool'), text: plainText(output ?? content) };
    }),
  opening: () => OPENING,
  call(call, index, round) {
    const item = itemOf(call, round);
    const at = { item_id: item.id, output_index: index + 1 };
    return [
      event('output_item.added', { output_index: index + 1, item: { ...item, status: 'in_progress', arguments: '' } }),
      ...call.argumentPieces.map((piece) => delta('function_call_arguments', at, { delta: piece })),
      event('function_call_arguments.done', { ...at, arguments: item.arguments }) +
        event('output_item.done', { output_index: index + 1, item }),
    ];
  },
  beforeText:
    event('output_item.added', { output_index: 1, item: messageOf('in_progress', []) }) +
    event('content_part.added', { ...IN_TEXT, part: partOf('') }),
  text: remembered((text) => delta('output_text', IN_TEXT, { delta: text, logprobs: [] })),
  closing({ calls, round, script, tokens: { prompt, completion } }) {
    const usage = {
      input_tokens: prompt,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: completion,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: prompt + completion,
    };
    const completed = (items) => event('completed', response('completed', [REASONING, ...items], usage));
    if (calls.length > 0) return completed(calls.map((call) => itemOf(call, round)));
    const text = textOf(script);
    const item = messageOf('completed', [partOf(text)]);
    return [
      event('output_text.done', { ...IN_TEXT, text, logprobs: [] }),
      event('content_part.done', { ...IN_TEXT, part: partOf(text) }),
      event('output_item.done', { output_index: 1, item }),
      completed([item]),
    ].join('');
  },
};
