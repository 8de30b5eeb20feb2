import { expect, test } from 'vitest';
import { connect } from '../helpers/provider-calls.js';
import { chatFrame, dataFrame, eventFrame } from '../helpers/provider-frames.js';

const chat = (...deltas) => ({ raw: deltas.map((delta) => chatFrame(delta)).join('') + chatFrame({}, 'stop') });
const answerTo = async (dialect, turn) => (await connect(dialect, [turn])).ask();

test.each([
  ['reasoning_content', { reasoning_content: 'Hm', content: null }],
  ['reasoning', { reasoning: 'Hm' }],
  ['both names at once', { reasoning: 'Hm', reasoning_content: 'Hm' }],
  ['details alone', { reasoning_details: [{ type: 'reasoning.text', text: 'Hm' }] }],
  ['details beside the text', { reasoning: 'Hm', reasoning_details: [{ type: 'reasoning.text', text: 'Hm' }] }],
  ['a list of parts', { content: [{ type: 'thinking', thinking: [{ type: 'text', text: 'Hm' }] }] }],
])('reasoning as %s', async (_, delta) => {
  expect(await answerTo('chat', chat(delta, { content: 'Yes' }))).toMatchObject({ thinking: 'Hm', text: 'Yes' });
});

test.each([
  ['\n<think>a < b</thin</think>\n\nYes <think>', 'a < b</thin', 'Yes <think>'],
  ['<thought>Hm</thought>Yes', 'Hm', 'Yes'],
  ['<think>cut short</thi', 'cut short</thi', ''],
  [' <thing>', '', ' <thing>'],
  ['<thi', '', '<thi'],
  ['Write <think>x</think>', '', 'Write <think>x</think>'],
])('inline tags in %j, split anywhere', async (content, thinking, text) => {
  const { ask, model } = await connect('chat');
  const halves = [...content].map((_, cut) => [content.slice(0, cut), content.slice(cut)]);
  for (const pieces of [[...content], ...halves]) {
    model.script = [{ text: pieces }];
    expect(await ask()).toMatchObject({ thinking, text });
  }
});

const fragment = (index, id, name, args) => ({ tool_calls: [{ index, id, function: { name, arguments: args } }] });
const none = undefined;

test.each([
  ['no index', [fragment(none, 'a', 'f', '{"x"'), fragment(none, none, none, ':1}')], ['f{"x":1}']],
  ['no index and no id', [fragment(none, '', 'f', '{}'), fragment(none, '', 'f', '{}')], ['f{}', 'f{}']],
  ['one index for all', [fragment(0, 'a', 'f', '{}'), fragment(0, 'b', 'g', '{}')], ['f{}', 'g{}']],
  ['an empty name later', [fragment(1, 'a', 'f', ''), fragment(1, none, '', '{}')], ['f{}']],
  ['the name repeated', [fragment(0, 'a', 'f', '{"x":'), fragment(0, 'a', 'f', '{}}')], ['f{"x":{}}']],
  ['the name late', [fragment(0, 'a', none, '{'), fragment(0, none, 'f', '}')], ['f{}']],
  ['null for arguments', [fragment(0, 'a', 'f', 'null')], ['f{}']],
  ['an object for arguments', [fragment(0, 'a', 'f', { x: 1 })], ['f{"x":1}']],
  [
    'fragments interleaved',
    [fragment(0, 'a', 'f', '{'), fragment(1, 'b', 'g', '{"y":2'), fragment(0, '', '', '}'), fragment(1, '', '', '}')],
    ['f{}', 'g{"y":2}'],
  ],
])('calls with %s', async (_, deltas, expected) => {
  const { calls } = await answerTo('chat', chat(...deltas));
  expect(calls.map((call) => call.name + call.arguments)).toEqual(expected);
});

test('a refusal in its own field is shown as text', async () => {
  expect(await answerTo('chat', chat({ refusal: 'No.' }))).toMatchObject({ text: 'No.', finish: 'refusal' });
});

test('usage under x_groq is found, and reasoning that only the total counts is added', async () => {
  const usage = {
    prompt_tokens: 10,
    completion_tokens: 2,
    total_tokens: 20,
    prompt_tokens_details: { cached_tokens: 4 },
  };
  const answer = await answerTo('chat', { raw: chatFrame({}, 'stop') + dataFrame({ choices: [], x_groq: { usage } }) });
  expect(answer.usage).toEqual({ prompt: 10, completion: 10, cached: 4, final: true });
});

test("Anthropic's prompt count includes the cache, and its own tools are no calls", async () => {
  const usage = { input_tokens: 1, cache_creation_input_tokens: 20, cache_read_input_tokens: 300, output_tokens: 1 };
  const raw = [
    eventFrame('message_start', { message: { usage } }),
    eventFrame('content_block_start', { index: 0, content_block: { type: 'server_tool_use', name: 'search' } }),
    eventFrame('content_block_delta', { index: 0, delta: { type: 'input_json_delta', partial_json: '{}' } }),
    eventFrame('message_delta', {
      delta: {},
      usage: { input_tokens: 2, cache_read_input_tokens: null, output_tokens: 9 },
    }),
    eventFrame('message_stop'),
  ].join('');
  const answer = await answerTo('anthropic', { raw });
  expect(answer).toMatchObject({ calls: [], usage: { prompt: 322, completion: 9, cached: 300, final: true } });
});

test('Responses items that come without deltas are passed on whole', async () => {
  const output = [
    { type: 'reasoning', summary: [{ text: 'Hm' }] },
    { type: 'message', content: [{ type: 'output_text', text: 'Yes' }] },
    { type: 'function_call', call_id: 'a', name: 'f', arguments: '{}' },
  ];
  const items = output.map((item, output_index) => eventFrame('response.output_item.done', { output_index, item }));
  const ending = eventFrame('response.completed', { response: { output } });
  for (const raw of [items.join('') + ending, ending]) {
    const answer = await answerTo('responses', { raw });
    expect(answer).toMatchObject({ thinking: 'Hm', text: 'Yes', calls: [{ id: 'a', name: 'f', arguments: '{}' }] });
  }
});
