import { eventFrame } from './provider-frames.js';

// Answers in which the provider searches the web itself.

export const PAGE = { title: 'Tides', url: 'https://tides.example/oslo' };
export const OTHER_PAGE = { title: 'Moon', url: 'https://moon.example/' };
export const hostedTools = {
  web: { anthropic: { type: 'web_search_20260318', name: 'web_search' }, responses: { type: 'web_search' } },
};

/** Each block is its start, and then its deltas. */
export function claudeTurn(stop_reason, blocks, ending) {
  const frames = blocks.flatMap(([content_block, ...deltas], index) => [
    eventFrame('content_block_start', { index, content_block }),
    ...deltas.map((delta) => eventFrame('content_block_delta', { index, delta })),
  ]);
  const end = eventFrame('message_delta', {
    delta: { stop_reason, ...ending },
    usage: { input_tokens: 5, output_tokens: 5 },
  });
  return { raw: frames.join('') + end + eventFrame('message_stop') };
}

export const says = (text, ...citations) => [
  { type: 'text', text: '' },
  ...citations.map((citation) => ({ citation })),
  { text },
];
export const SEARCH = [
  { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} },
  { partial_json: '{"query":' },
  { partial_json: '"tides"}' },
];
export const FOUND = [
  {
    type: 'web_search_tool_result',
    tool_use_id: 'srvtoolu_1',
    content: [PAGE, OTHER_PAGE].map((page) => ({ type: 'web_search_result', ...page, encrypted_content: 'SEALED' })),
  },
];
export const CITATION = { type: 'web_search_result_location', ...PAGE, cited_text: 'noon', encrypted_index: 'INDEX' };

function responsesTurn(output) {
  const frames = output.map((item, output_index) => eventFrame('response.output_item.done', { output_index, item }));
  return { raw: frames.join('') + eventFrame('response.completed', { response: {} }) };
}

const message = (text, ...annotations) => ({ type: 'message', content: [{ type: 'output_text', text, annotations }] });

/** The same answer from each provider that has the tool. */
export const SEARCHES = {
  anthropic: claudeTurn('end_turn', [
    says('Let me see.'),
    SEARCH,
    FOUND,
    says('High tide is '),
    says('at noon', CITATION),
    says('.'),
  ]),
  responses: responsesTurn([
    message('Let me see.'),
    {
      type: 'web_search_call',
      id: 'ws_1',
      status: 'completed',
      action: { query: 'tides', sources: [PAGE, OTHER_PAGE] },
    },
    message('High tide is at noon.', { type: 'url_citation', ...PAGE, start_index: 13, end_index: 20 }),
  ]),
};
