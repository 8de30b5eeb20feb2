import { eventFrame } from '../../../test/helpers/provider-frames.js';
import { writtenIn } from '../bill.js';
import { block, callBlock, settingsBlock, signatureOf, toolBlock } from '../blocks.js';
import { marked, withTopMark } from './claude-marks.js';
import { partsOf, textOf } from './parts.js';

export const anthropic = {
  path: '/v1/messages',

  read(body) {
    const blocks = [
      ...(body.tools ?? []).map((tool) => marked(toolBlock(tool.name, tool.description, tool.input_schema), tool)),
      ...partsOf(body.system).map((part) => marked(block('system', part.text), part)),
      settingsBlock(body.tool_choice, body.thinking, body.output_config),
    ];
    for (const { role, content } of body.messages) {
      for (const part of partsOf(content)) {
        if (part.type === 'thinking' && part.signature !== signatureOf(part.thinking, blocks)) {
          throw new Error('Invalid `signature` in `thinking` block');
        }
        blocks.push(marked(blockOf(role, part), part));
      }
    }
    return { blocks: withTopMark(blocks, body) };
  },

  write({ thinking, signature, text, calls }, usage) {
    const parts = calls.map(({ id, name, args }) => [
      { type: 'tool_use', id, name, input: {} },
      { type: 'input_json_delta', partial_json: args },
    ]);
    if (text)
      parts.unshift([
        { type: 'text', text: '' },
        { type: 'text_delta', text },
      ]);
    if (thinking) {
      parts.unshift([
        { type: 'thinking', thinking: '', signature: '' },
        { type: 'thinking_delta', thinking },
        { type: 'signature_delta', signature },
      ]);
    }
    const counts = {
      input_tokens: usage.plain,
      cache_read_input_tokens: usage.read,
      cache_creation_input_tokens: writtenIn(usage),
      cache_creation: {
        ephemeral_5m_input_tokens: usage.written['5m'] ?? 0,
        ephemeral_1h_input_tokens: usage.written['1h'] ?? 0,
      },
      output_tokens: 1,
    };
    return [
      eventFrame('message_start', { message: { role: 'assistant', content: [], usage: counts } }),
      ...parts.flatMap(([content_block, ...deltas], index) => [
        eventFrame('content_block_start', { index, content_block }),
        ...deltas.map((delta) => eventFrame('content_block_delta', { index, delta })),
        eventFrame('content_block_stop', { index }),
      ]),
      eventFrame('message_delta', {
        delta: { stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn' },
        usage: { output_tokens: usage.output },
      }),
      eventFrame('message_stop'),
    ];
  },
};

function blockOf(role, part) {
  if (part.type === 'thinking') return block('thinking', part.thinking);
  if (part.type === 'tool_use') return callBlock(part.id, part.name, JSON.stringify(part.input));
  if (part.type === 'tool_result') return block('result', textOf(part.content), part.tool_use_id);
  return block(role, part.text);
}
