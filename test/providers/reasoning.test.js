import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { asHistory, assistant, connect, result, tool, user } from '../helpers/provider-calls.js';
import { chatFrame, eventFrame } from '../helpers/provider-frames.js';
import { DIALECTS } from '../helpers/scripted-provider.js';

const tools = [tool('work')];
const THINK_AND_CALL = { thinking: 'Hm', text: 'Wait.', calls: [{ name: 'work', args: { secret: 'hush' } }] };
const blockTypes = (body) => body.messages.flatMap(({ content }) => content.map((block) => block.type));

/** Runs `rounds` model calls of a tool loop, and returns the history. */
async function converse(ask, rounds, request = {}, messages = [user('Go')]) {
  if (rounds === 0) return messages;
  const answer = await ask({ tools, ...request, messages });
  return converse(ask, rounds - 1, request, [...messages, ...asHistory(answer)]);
}

describe('Anthropic', () => {
  test('signed, empty and redacted blocks go back unchanged and in order', async () => {
    const content = [
      { type: 'thinking', thinking: 'Hm', signature: 'one' },
      { type: 'text', text: 'First.' },
      { type: 'redacted_thinking', data: 'opaque' },
      { type: 'tool_use', id: 'a', name: 'work', input: { x: 1 } },
      { type: 'thinking', thinking: '', signature: 'two' },
      { type: 'text', text: 'Second.' },
      { type: 'tool_use', id: 'b', name: 'work', input: { x: 2 } },
    ];
    const frames = content.map((content_block, index) => eventFrame('content_block_start', { index, content_block }));
    const { ask, lastBody } = await connect('anthropic', [{ raw: frames.join('') + eventFrame('message_stop') }]);
    await converse(ask, 2);
    expect(lastBody().messages[1].content).toEqual(content);
  });

  test('thinking survives a long tool loop', async () => {
    const { ask, lastBody, model } = await connect('anthropic', [THINK_AND_CALL]);
    await converse(ask, 4, { system: 'Be brief.' });
    expect(blockTypes(lastBody()).filter((type) => type === 'thinking')).toHaveLength(3);
    expect(model.refusals).toEqual([]);
  });

  test.each([
    ['the system prompt', { system: 'New.' }, user('Go')],
    ['the tools', { tools: [tool('work'), tool('rest')] }, user('Go')],
    ['an earlier message', {}, user('Edited')],
  ])('after a change of %s, only thinking made since is sent', async (_, change, question) => {
    const { ask, lastBody, model } = await connect('anthropic', [THINK_AND_CALL]);
    const [, ...rest] = await converse(ask, 2);
    await converse(ask, 2, change, [question, ...rest]);
    const openings = lastBody().messages.flatMap(({ role, content }) => (role === 'assistant' ? content[0].type : []));
    expect(openings).toEqual(['text', 'text', 'thinking']);
    expect(model.refusals).toEqual([]);
  });
});

describe('Responses', () => {
  test('sealed reasoning goes back before what followed it, and nothing is stored', async () => {
    const { ask, lastBody } = await connect('responses', [THINK_AND_CALL]);
    await converse(ask, 2);
    expect(lastBody()).toMatchObject({
      store: false,
      tools: [{ strict: false }],
      input: [
        { role: 'user' },
        { type: 'reasoning', encrypted_content: expect.stringMatching(/^sealed/) },
        { role: 'assistant', content: 'Wait.' },
        { type: 'function_call' },
        { type: 'function_call_output' },
      ],
    });
  });

  test('a phase is kept, and reasoning that is unsealed or last is not', async () => {
    const output = [
      { type: 'reasoning', id: 'rs_1', summary: [] },
      { type: 'message', phase: 'commentary', content: [{ text: 'Soon.' }] },
      { type: 'reasoning', id: 'rs_2', summary: [], encrypted_content: 'opaque' },
    ];
    const { ask, lastBody } = await connect('responses', [
      { raw: eventFrame('response.completed', { response: { output } }) },
    ]);
    await ask({ messages: [...(await converse(ask, 1)), user('And?')] });
    expect(lastBody().input.slice(1, -1)).toEqual([{ role: 'assistant', content: 'Soon.', phase: 'commentary' }]);
  });
});

describe('Chat Completions', () => {
  const call = (fields) => ({ tool_calls: [{ id: 'a', function: { name: 'work', arguments: '{}' }, ...fields }] });

  test.each([
    ['chat', ['Hm', undefined]],
    ['deepseek', ['Hm', '']],
    ['groq', [undefined, undefined]],
    ['mistral', [undefined, undefined]],
  ])('%s gets reasoning_content back as %j', async (vendor, expected) => {
    const { ask, lastBody } = await connect(vendor, [THINK_AND_CALL]);
    await ask({ tools, messages: [...(await converse(ask, 1)), assistant('', 'foreign'), result('foreign')] });
    const answers = lastBody().messages.filter(({ role }) => role === 'assistant');
    expect(answers.map((message) => message.reasoning_content)).toEqual(expected);
  });

  test("Gemini gets its signature back, and a placeholder for another model's call", async () => {
    const extra_content = { google: { thought_signature: 'opaque' } };
    const { ask, lastBody } = await connect('gemini', [{ raw: chatFrame(call({ extra_content }), 'stop') }]);
    await converse(ask, 2, {}, [user('Go'), assistant('', 'foreign'), result('foreign')]);
    const calls = lastBody().messages.flatMap((message) => message.tool_calls ?? []);
    const signatures = calls.map((one) => one.extra_content.google.thought_signature);
    expect(signatures).toEqual(['skip_thought_signature_validator', 'opaque']);
  });

  test('OpenRouter gets its details back merged, following a call whose id has changed', async () => {
    const fragments = [
      { type: 'reasoning.text', index: 0, text: 'H' },
      { type: 'reasoning.text', index: 0, text: 'm' },
      { type: 'reasoning.text', index: 0, signature: 'signed' },
      { type: 'reasoning.encrypted', index: 0, data: 'opaque', id: 'a' },
    ];
    const raw = fragments.map((one) => chatFrame({ reasoning_details: [one] })).join('') + chatFrame(call(), 'stop');
    const { ask, lastBody } = await connect('openrouter', [{ raw }]);
    const answer = await ask();
    answer.calls[0].id = 'mended';
    await ask({ messages: [user('Go'), ...asHistory(answer)] });
    expect(lastBody().messages[1].reasoning_details).toEqual([
      { type: 'reasoning.text', index: 0, text: 'Hm', signature: 'signed' },
      { type: 'reasoning.encrypted', index: 0, data: 'opaque', id: 'mended' },
    ]);
  });
});

describe.each(DIALECTS)('%s', (dialect) => {
  const STALE = { status: 400, body: { error: { message: 'Invalid `signature` in `thinking` block' } } };

  test('state holds no tool arguments', async () => {
    const { state } = await (await connect(dialect, [THINK_AND_CALL])).ask({ tools });
    expect(JSON.stringify(state)).toContain('Hm');
    expect(JSON.stringify(state)).not.toContain('hush');
  });

  test('refused reasoning is left out, of this request and of later ones', async () => {
    const script = [{ ...THINK_AND_CALL, thinking: 'Old' }, STALE, { ...THINK_AND_CALL, thinking: 'New' }];
    const { ask, model } = await connect(dialect, script);
    await converse(ask, 3);
    const sent = model.requests.map(({ body }) => JSON.stringify(body).match(/Old|New/g));
    expect(sent).toEqual([null, ['Old'], null, ['New']]);
    expect(model.refusals).toEqual([]);
  });

  test('the request is sent again only once', async () => {
    const { ask, model } = await connect(dialect, [THINK_AND_CALL, STALE]);
    await expect(converse(ask, 2)).rejects.toMatchObject({ code: 'provider_rejected' });
    expect(model.requests).toHaveLength(3);
  });

  test('whatever a caller makes of the state, the request goes through with its text and calls', async () => {
    const { ask, lastBody } = await connect(dialect, [THINK_AND_CALL]);
    const [question, message, ...results] = await converse(ask, 1);
    const junk = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constantFrom('\ud800', 2, 5, 'reasoning.text'));
    const fields = (keys, value) => fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 3 });
    const reasoning = fields(['signature', 'thinking', 'data', 'encrypted_content', 'summary', 'content'], junk);
    const slots = fc.array(fields(['text', 'call', 'reasoning', 'phase', 'type'], fc.oneof(junk, reasoning)));
    const changes = fields(['blocks', 'items', 'details', 'signatures', 'reasoning_content'], fc.oneof(slots, junk));
    const property = fc.asyncProperty(changes, async (change) => {
      await ask({ tools, messages: [question, { ...message, state: { ...message.state, ...change } }, ...results] });
      expect(
        JSON.stringify(lastBody())
          .match(/Wait|hush/g)
          .sort(),
      ).toEqual(['Wait', 'hush']);
    });
    await fc.assert(property, { seed: 16, numRuns: 100 });
  });
});
