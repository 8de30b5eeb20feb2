import { eventFrame } from '../../../test/helpers/provider-frames.js';
import { promptIn, writtenIn } from '../bill.js';
import { block, callBlock, settingsBlock, toolBlock } from '../blocks.js';
import { partsOf } from './parts.js';

export const responses = {
  path: '/v1/responses',

  read(body) {
    const { mode, ttl = '30m' } = body.prompt_cache_options ?? {};
    const blocks = [
      settingsBlock(body.prompt_cache_key, body.reasoning?.effort, body.text, body.service_tier),
      ...(body.tools ?? []).map(({ name, description, parameters }) => toolBlock(name, description, parameters)),
      ...body.input.flatMap((item) => blocksOf(item, ttl)),
    ];
    if (mode !== 'explicit') blocks.findLast(({ kind }) => kind === 'user' || kind === 'result').mark = ttl;
    // The model reads these after the input, and so past every mark.
    if (body.instructions) blocks.push(block('instructions', body.instructions));
    return { blocks };
  },

  write({ thinking, text, calls }, usage) {
    const output = [
      ...(thinking ? [{ type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: btoa(thinking) }] : []),
      ...(text ? [{ type: 'message', id: 'msg_1', role: 'assistant', content: [{ type: 'output_text', text }] }] : []),
      ...calls.map(({ id, name, args }) => ({
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: args,
      })),
    ];
    const counts = {
      input_tokens: promptIn(usage),
      input_tokens_details: { cached_tokens: usage.read, cache_write_tokens: writtenIn(usage) },
      output_tokens: usage.output,
    };
    return [
      eventFrame('response.created', { response: { status: 'in_progress', output: [] } }),
      ...output.flatMap(framesOf),
      eventFrame('response.completed', { response: { status: 'completed', output, usage: counts } }),
    ];
  },
};

function blocksOf(item, ttl) {
  if (item.type === 'reasoning') return block('thinking', atob(item.encrypted_content));
  if (item.type === 'function_call') return callBlock(item.call_id, item.name, item.arguments);
  const kind = item.role === 'developer' ? 'system' : (item.role ?? 'result');
  return partsOf(item.content ?? item.output).map((part) => ({
    ...block(kind, part.text, item.call_id),
    mark: part.prompt_cache_breakpoint && ttl,
  }));
}

function framesOf(item, output_index) {
  const added = (empty) => eventFrame('response.output_item.added', { output_index, item: { ...item, ...empty } });
  const grew = (what, delta) => eventFrame(`response.${what}.delta`, { output_index, item_id: item.id, delta });
  const done = eventFrame('response.output_item.done', { output_index, item });
  if (item.type === 'reasoning') return [added(), done];
  if (item.type === 'message') return [added({ content: [] }), grew('output_text', item.content[0].text), done];
  return [added({ arguments: '' }), grew('function_call_arguments', item.arguments), done];
}
