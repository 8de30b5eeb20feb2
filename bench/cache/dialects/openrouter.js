import { chatFrame, dataFrame } from '../../../test/helpers/provider-frames.js';
import { promptIn, writtenIn } from '../bill.js';
import { block, callBlock, settingsBlock, toolBlock } from '../blocks.js';
import { marked, withTopMark } from './claude-marks.js';
import { partsOf } from './parts.js';

export const openRouter = {
  path: '/v1/chat/completions',

  read(body) {
    const firstSaid = body.messages.findIndex(({ role }) => role !== 'system');
    const blocks = [
      ...(body.tools ?? []).map(({ function: { name, description, parameters }, ...tool }) =>
        marked(toolBlock(name, description, parameters), tool),
      ),
      ...body.messages.slice(0, firstSaid).flatMap(blocksOf),
      settingsBlock(body.tool_choice, body.reasoning, body.response_format),
      ...body.messages.slice(firstSaid).flatMap(blocksOf),
    ];
    return { blocks: withTopMark(blocks, body) };
  },

  write({ thinking, signature, text, calls }, usage, cost) {
    const detail = { type: 'reasoning.text', format: 'anthropic-claude-v1', index: 0, text: thinking, signature };
    const toolCalls = calls.map(({ id, name, args }, index) => ({
      index,
      id,
      type: 'function',
      function: { name, arguments: args },
    }));
    const counts = {
      prompt_tokens: promptIn(usage),
      completion_tokens: usage.output,
      total_tokens: promptIn(usage) + usage.output,
      // This form does not say how long what was written is kept.
      prompt_tokens_details: { cached_tokens: usage.read, cache_write_tokens: writtenIn(usage) },
      cost,
    };
    return [
      chatFrame({ role: 'assistant', content: '' }),
      thinking ? chatFrame({ reasoning: thinking, reasoning_details: [detail] }) : '',
      text ? chatFrame({ content: text }) : '',
      ...toolCalls.map((call) => chatFrame({ tool_calls: [call] })),
      chatFrame({}, calls.length > 0 ? 'tool_calls' : 'stop'),
      dataFrame({ choices: [], usage: counts }),
      'data: [DONE]\n\n',
    ];
  },
};

const blocksOf = ({ role, content, reasoning_details = [], tool_calls = [], tool_call_id }) => [
  ...reasoning_details.map(({ text }) => block('thinking', text)),
  ...partsOf(content).map((part) => marked(block(role === 'tool' ? 'result' : role, part.text, tool_call_id), part)),
  ...tool_calls.map((call) => callBlock(call.id, call.function.name, call.function.arguments)),
];
