import { expect, test } from 'vitest';
import { MINUTE, testClock } from '../helpers/clock.js';
import { connect, IMAGE, PDF, tool, user } from '../helpers/provider-calls.js';
import { written } from '../helpers/tools.js';

const OK = { text: 'ok' };
const tools = [tool('work')];
const cache = { lifetime: 'short', group: '', session: '' };
const refusal = (message, status = 400) => ({ status, body: { error: { message } } });
const refusing =
  (pattern, message, status) =>
  ({ body }) =>
    pattern.test(JSON.stringify(body)) ? refusal(message, status) : OK;
const looking = (part) => ({ messages: [user('See', part)] });

// biome-ignore format: a table reads best with one row per line
const REFUSALS = [
  ['chat', { temperature: 0.2, topP: 0.5 }, /"temperature"/, "Unsupported parameter: 'temperature'", ['temperature'], { top_p: 0.5 }],
  ['chat', { presencePenalty: 1 }, /presence_penalty/, 'Argument not supported on this model: presencePenalty', ['presence_penalty']],
  ['chat', { stop: ['a', 'b'], seed: 1 }, /"stop"/, "Invalid 'stop': array too long", ['stop'], { seed: 1 }],
  ['mistral', { seed: 1 }, /seed/, 'random_seed: Extra inputs are not permitted', ['seed']],
  ['chat', { tools, toolChoice: 'required' }, /tool_choice/, 'tool_choice must be auto', ['tool_choice']],
  ['chat', { tools, parallelToolCalls: false }, /parallel/, 'Unknown field: parallel_tool_calls', ['parallel_tool_calls']],
  ['openrouter', { thinking: false }, /"enabled":false/, 'Reasoning is mandatory for this endpoint.', ['thinking']],
  ['ollama', { thinking: true }, /reasoning_effort/, '"m" does not support thinking', ['thinking']],
  ['responses', { thinking: 'xhigh' }, /xhigh/, "'reasoning.effort' does not take 'xhigh'", [], { reasoning: { effort: 'high' } }],
  ['responses', { thinking: 'low' }, /summary/, 'Verify your organisation to generate reasoning summaries', ['thinking'], { reasoning: { effort: 'low' } }],
  ['chat', { maxTokens: 50 }, /"max_tokens"/, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", [], { max_completion_tokens: 50 }],
  ['chat', { maxTokens: 9000 }, /9000/, 'max_tokens is too large: 9000. At most 4096 are allowed.', ['max_tokens'], { max_tokens: 4096 }],
  ['anthropic', {}, /8192/, 'max_tokens: 8192 > 4096, which is the maximum for claude-3-haiku-20240307', [], { max_tokens: 4096 }],
  ['chat', { maxTokens: 9000 }, /9000/, 'The maximum tokens you requested exceeds the model limit of 4096', ['max_tokens'], { max_tokens: 4096 }],
  ['gemini', { presencePenalty: 1 }, /penalty/, 'Penalty is not enabled for this model', ['presence_penalty']],
  ['chat', { stop: ['a'] }, /"stop"/, "This model doesn't support the stopSequences field", ['stop']],
  ['xai', { model: 'grok-4.7-reasoning', thinking: 'low', presencePenalty: 1 }, /penalty/, 'grok-4.7-reasoning does not support presencePenalty', ['presence_penalty'], { reasoning_effort: 'low' }],
  ['chat', { tools }, /"tools"/, "Unsupported parameter: 'tools' is not supported with this model", ['tools']],
  ['ollama', looking(IMAGE), /image_url/, 'this model is missing data required for image input', ['images'], {}, 500],
  ['chat', looking(IMAGE), /image_url/, "This model doesn't support the image content block", ['images']],
  ['chat', looking(IMAGE), /image_url/, 'Image input modality is not enabled', ['images']],
  ['chat', {}, /stream_options/, 'Unrecognized request argument supplied: stream_options', []],
  ['responses', { model: 'gpt-6.2-sol', system: 'Hi', cache }, /breakpoint/, 'Unknown field: input[0].content[0].prompt_cache_breakpoint', [], { input: [{ content: 'Hi' }, {}] }],
  ['anthropic', { tools }, /eager/, 'tools.0.custom.eager_input_streaming: Extra inputs are not permitted', []],
  ['anthropic', { tools, system: 'Hi', cache }, /cache_control/, 'cache_control: Extra inputs are not permitted', []],
  ['llamacpp', looking(IMAGE), /image_url/, 'image input is not supported here', ['images'], {}, 500],
  ['chat', looking(IMAGE), /image_url/, 'messages[0].content must be a string', ['images']],
  ['openrouter', looking(IMAGE), /image_url/, 'No endpoints found that support image input', ['images'], {}, 404],
  ['chat', looking(PDF), /file_data/, 'This model does not support PDF input', ['PDF files']],
  ['chat', { tools }, /"messages"/, 'For tools, use /v1/responses or set reasoning_effort to none', ['api'], { store: false }],
  ['azure', {}, /"input"/, 'Resource not found', ['api'], { messages: [{ role: 'user' }] }, 404],
];

test.each(REFUSALS)(
  'row %#: %s refuses part of %j once',
  async (kind, request, pattern, message, ignored, kept = {}, status = 400) => {
    const { ask, model, lastBody } = await connect(kind, refusing(pattern, message, status));
    for (const requests of [2, 3]) {
      expect(await ask(request)).toMatchObject({ text: 'ok', ignored });
      expect(model.requests.length).toBe(requests);
      expect(lastBody()).toMatchObject(kept);
    }
  },
);

test('several refusals in a row are each met', async () => {
  const refuse = ({ body }) =>
    ['seed', 'top_p'].map((name) => name in body && refusal(`Unknown field ${name}`)).find(Boolean) ?? OK;
  const { ask } = await connect('chat', refuse);
  expect((await ask({ seed: 1, topP: 0.5 })).ignored).toEqual(['seed', 'top_p']);
});

test('a model without tool calling gets its tools in words', async () => {
  const script = ({ body }) => (body.tools ? refusal('m does not support tools') : { text: written('work', { a: 1 }) });
  const { ask } = await connect('ollama', script);
  expect(await ask({ tools })).toMatchObject({ text: '', ignored: ['tools'], calls: [{ name: 'work' }] });
});

test('a refused value is held neither against other values, nor other models, nor for ever', async () => {
  const time = testClock();
  const { ask, model } = await connect('chat', refusing(/"m".*1\.9/, 'temperature must be at most 1'));
  await ask({ temperature: 1.9 });
  expect((await ask({ temperature: 0.5 })).ignored).toEqual([]);
  expect((await ask({ model: 'other', temperature: 1.9 })).ignored).toEqual([]);
  model.script = [OK];
  await time.advance(61 * MINUTE);
  expect((await ask({ temperature: 1.9 })).ignored).toEqual([]);
});

test('a setting that was only mentioned is not blamed', async () => {
  const { ask, model } = await connect('chat', [refusal("Invalid function 'weather': temperature has no type")]);
  await expect(ask({ temperature: 0 })).rejects.toMatchObject({ code: 'provider_rejected', message: /weather/ });
  model.script = [OK];
  expect((await ask({ temperature: 0 })).ignored).toEqual([]);
});

test.each([
  [400, 'You uploaded an unsupported image. Use PNG or JPEG.'],
  [400, 'This model does not support image format BMP'],
  [500, 'Failed to download image'],
])('one bad image (%i %s) fails its own request, at once', async (status, message) => {
  const { ask, model } = await connect('chat', refusing(/image_url/, message, status));
  await expect(ask(looking(IMAGE))).rejects.toMatchObject({ code: 'provider_rejected', retryable: false });
  expect(model.requests.length).toBe(1);
});

test("an operator's option that is refused is an error, and no loop", async () => {
  const { ask, model } = await connect('chat', refusing(/seed/, 'Unknown field seed'));
  await expect(ask({ seed: 1, options: { seed: 2 } })).rejects.toThrow('Unknown field seed');
  expect(model.requests.length).toBe(2);
});

test('a pair that is refused is not held against either of them alone', async () => {
  const { ask } = await connect('chat', refusing(/temperature.*top_p/, 'temperature and top_p cannot both be given'));
  expect((await ask({ temperature: 0, topP: 0.5 })).ignored).toEqual(['temperature']);
  expect((await ask({ temperature: 0 })).ignored).toEqual([]);
});

test('a cap that does not fit beside a short prompt is lowered, and beside a long one it is an overflow', async () => {
  const tooLarge = (prompt) => refusal(`The maximum context length is 8000 tokens (7500 > 8000 - ${prompt}).`);
  const { ask, lastBody } = await connect('vllm', [tooLarge(1000), OK, tooLarge(7000)]);
  expect([(await ask({ maxTokens: 7500 })).ignored, lastBody().max_tokens]).toEqual([['max_tokens'], 7000]);
  await expect(ask({ maxTokens: 7500 })).rejects.toMatchObject({ code: 'context_overflow', contextWindow: 8000 });
});
