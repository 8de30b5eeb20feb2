import { sealReasoning, signThinking } from './provider-signatures.js';

export const dataFrame = (value) => `data: ${JSON.stringify(value)}\n\n`;
export const eventFrame = (type, fields) => `event: ${type}\n${dataFrame({ type, ...fields })}`;
export const chatFrame = (delta, finish_reason = null) =>
  dataFrame({ object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] });

function inTwo(text) {
  const middle = Math.ceil(text.length / 2);
  return [text.slice(0, middle), text.slice(middle)];
}

function chat({ thinking, text, calls, finish, usage }, request) {
  const reason = { length: 'length', refusal: 'content_filter' }[finish] ?? (calls.length ? 'tool_calls' : 'stop');
  const counts = {
    prompt_tokens: usage.prompt,
    completion_tokens: usage.completion,
    total_tokens: usage.prompt + usage.completion,
  };
  return {
    content: [
      chatFrame({ role: 'assistant', content: '' }),
      ...thinking.map((delta) => chatFrame({ reasoning_content: delta })),
      ...text.map((delta) => chatFrame({ content: delta })),
      ...calls.flatMap(({ id, name, args }, index) => [
        chatFrame({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
        ...inTwo(args).map((delta) => chatFrame({ tool_calls: [{ index, function: { arguments: delta } }] })),
      ]),
    ],
    ending: [
      chatFrame({}, reason),
      request.stream_options?.include_usage ? dataFrame({ choices: [], usage: counts }) : '',
      'data: [DONE]\n\n',
    ].join(''),
    error: dataFrame({ error: { type: 'server_error', message: 'The server is overloaded' } }),
    ping: ': ping\n\n',
  };
}

function responses({ thinking, text, calls, finish, usage }, request) {
  const items = [];
  if (thinking.length) {
    const id = `rs_${request.input.length}`;
    const summary = [{ type: 'summary_text', text: thinking.join('') }];
    items.push({
      opened: { type: 'reasoning', id, summary: [] },
      deltas: thinking.map((delta) => ['response.reasoning_summary_text.delta', { summary_index: 0, delta }]),
      closed: { summary, encrypted_content: sealReasoning(summary) },
    });
  }
  if (text.length) {
    items.push({
      opened: { type: 'message', id: `msg_${request.input.length}`, role: 'assistant', content: [] },
      deltas: text.map((delta) => ['response.output_text.delta', { content_index: 0, delta }]),
      closed: { content: [{ type: 'output_text', text: text.join(''), annotations: [] }] },
    });
  }
  for (const { id, name, args } of calls) {
    items.push({
      opened: { type: 'function_call', id: `fc_${id}`, call_id: id, name, arguments: '' },
      deltas: inTwo(args).map((delta) => ['response.function_call_arguments.delta', { delta }]),
      closed: { arguments: args },
    });
  }
  const reason = { length: 'max_output_tokens', refusal: 'content_filter' }[finish];
  const status = reason ? 'incomplete' : 'completed';
  const output = items.map(({ opened, closed }) => ({ ...opened, ...closed }));
  const counts = { input_tokens: usage.prompt, output_tokens: usage.completion };
  return {
    content: [
      eventFrame('response.created', { response: { status: 'in_progress', output: [] } }),
      ...items.flatMap(({ opened, deltas }, output_index) => [
        eventFrame('response.output_item.added', { output_index, item: opened }),
        ...deltas.map(([type, fields]) => eventFrame(type, { output_index, item_id: opened.id, ...fields })),
        eventFrame('response.output_item.done', { output_index, item: output[output_index] }),
      ]),
    ],
    ending: eventFrame(`response.${status}`, {
      response: { status, incomplete_details: reason ? { reason } : null, output, usage: counts },
    }),
    error: eventFrame('error', { code: 'server_error', message: 'The server is overloaded' }),
    ping: eventFrame('keepalive'),
  };
}

function anthropic({ thinking, text, calls, finish, usage }, request) {
  const blocks = [];
  if (thinking.length) {
    blocks.push([
      { type: 'thinking', thinking: '', signature: '' },
      ...thinking.map((delta) => ({ type: 'thinking_delta', thinking: delta })),
      { type: 'signature_delta', signature: signThinking(thinking.join(''), request) },
    ]);
  }
  if (text.length) {
    blocks.push([{ type: 'text', text: '' }, ...text.map((delta) => ({ type: 'text_delta', text: delta }))]);
  }
  for (const { id, name, args } of calls) {
    blocks.push([
      { type: 'tool_use', id, name, input: {} },
      ...inTwo(args).map((delta) => ({ type: 'input_json_delta', partial_json: delta })),
    ]);
  }
  const reason = { length: 'max_tokens', refusal: 'refusal' }[finish] ?? (calls.length ? 'tool_use' : 'end_turn');
  const message = { role: 'assistant', content: [], usage: { input_tokens: usage.prompt, output_tokens: 1 } };
  return {
    content: [
      eventFrame('message_start', { message }),
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        eventFrame('content_block_start', { index, content_block }),
        ...deltas.map((delta) => eventFrame('content_block_delta', { index, delta })),
        eventFrame('content_block_stop', { index }),
      ]),
    ],
    ending:
      eventFrame('message_delta', { delta: { stop_reason: reason }, usage: { output_tokens: usage.completion } }) +
      eventFrame('message_stop'),
    error: eventFrame('error', { error: { type: 'overloaded_error', message: 'Overloaded' } }),
    ping: eventFrame('ping'),
  };
}

/** Per dialect: a turn's `content` frames, its proper `ending`, and that dialect's `error` and `ping`. */
export const encoders = { chat, responses, anthropic };
