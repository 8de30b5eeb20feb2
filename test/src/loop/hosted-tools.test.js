import { expect, test } from 'vitest';
import {
  CITATION,
  claudeTurn,
  FOUND,
  hostedTools,
  OTHER_PAGE,
  PAGE,
  SEARCH,
  SEARCHES,
  says,
} from '../../helpers/hosted-turns.js';
import { visible } from '../../helpers/stream.js';
import { spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve, world } from '../../helpers/world.js';

const OK = { text: 'ok' };
const CLAUDE = { model: 'anthropic/m' };

test.each(['anthropic', 'responses'])(
  "%s: a search shows as steps, and gives the answer's sources",
  async (provider) => {
    const { api, model } = await world([SEARCHES[provider]], { hostedTools });
    const run = await api.chat({ model: `${provider}/m`, tools: ['web'] });
    expect(model.requests.map(({ body }) => body.tools)).toMatchObject([[hostedTools.web[provider]]]);
    expect(run.steps).toMatchObject([
      { type: 'text', content: 'Let me see.' },
      { type: 'tool_call', name: 'web', arguments: '{"query":"tides"}', hosted: true, status: 'done' },
      {
        type: 'tool_result',
        id_ref: run.steps[1].id,
        success: true,
        hosted: true,
        iteration: 1,
        sources: [PAGE, OTHER_PAGE],
      },
      { type: 'text', content: 'High tide is at noon.', sources: [{ ...PAGE, start: 13, end: 20 }] },
    ]);
    expect([run.stop_reason, run.sources, run.messages[0].tool_calls]).toEqual(['stop', [PAGE, OTHER_PAGE], undefined]);
    expect(await api.get(`/runs/${run.run_id}`)).toMatchObject({ steps: run.steps, sources: run.sources });
  },
);

test('Claude gets its search back in place, even under another system prompt, and no other provider does', async () => {
  const { api, model } = await world([SEARCHES.anthropic, OK], { hostedTools });
  await api.chat({ ...CLAUDE, conversation_id: 'c' });
  await api.chat({ ...CLAUDE, conversation_id: 'c', system: 'Be brief.' });
  expect(model.requests[1].body.messages[1].content).toEqual([
    { type: 'text', text: 'Let me see.' },
    { ...SEARCH[0], input: { query: 'tides' } },
    FOUND[0],
    { type: 'text', text: 'High tide is ' },
    { type: 'text', text: 'at noon', citations: [CITATION] },
    { type: 'text', text: '.' },
  ]);
  const other = await api.chat({ conversation_id: 'c' });
  expect(model.sent(2)).not.toMatch(/srvtoolu|web_search/);
  expect(visible(other.steps, 'notice')).toMatchObject([{ code: 'tool_unavailable', content: /web/ }]);
});

test('OpenAI is asked for the sources, and gets its search back', async () => {
  const { api, model } = await world([SEARCHES.responses, OK], { hostedTools });
  const request = { model: 'responses/m', conversation_id: 'c' };
  await api.chat({ ...request, tool_choice: { name: 'web' } });
  await api.chat(request);
  expect(model.requests[0].body).toMatchObject({
    include: ['web_search_call.action.sources'],
    tool_choice: { type: 'web_search' },
  });
  expect(model.requests[1].body.input[2]).toEqual({
    type: 'web_search_call',
    id: 'ws_1',
    status: 'completed',
    action: { query: 'tides' },
  });
});

test('a paused turn goes on by itself, from where it stopped', async () => {
  const script = [claudeTurn('pause_turn', [SEARCH]), claudeTurn('end_turn', [FOUND, says('Noon.')]), OK];
  const { api, model } = await world(script, { hostedTools });
  const run = await api.chat(CLAUDE);
  expect(run).toMatchObject({ stop_reason: 'stop', content: 'Noon.', iterations: 2 });
  expect(run.steps[1]).toMatchObject({ type: 'tool_result', id_ref: run.steps[0].id });
  expect(model.requests[1].body.messages.at(-1)).toMatchObject({ role: 'assistant', content: [{ id: 'srvtoolu_1' }] });

  await api.chat({
    ...CLAUDE,
    messages: [{ role: 'user', content: 'Hello' }, ...run.messages, { role: 'user', content: 'More' }],
  });
  expect(model.sent(2)).toMatch(/server_tool_use.*web_search_tool_result.*Noon.*More/);
});

test('a model that pauses for ever meets the cap', async () => {
  const { api, model } = await world([claudeTurn('pause_turn', [SEARCH])], { hostedTools });
  expect((await api.chat({ ...CLAUDE, max_iterations: 3 }, 'error')).code).toBe('max_iterations');
  expect(model.requests.length).toBe(3);
});

test("code that calls a tool of the server's gets the result in its own container", async () => {
  const caller = { type: 'code_execution_20260521', tool_id: 'srvtoolu_2' };
  const code = [{ type: 'server_tool_use', id: 'srvtoolu_2', name: 'code_execution', input: { code: 'roll()' } }];
  const roll = [{ type: 'tool_use', id: 'toolu_1', name: 'roll', input: {}, caller }];
  const output = [
    {
      type: 'code_execution_tool_result',
      tool_use_id: 'srvtoolu_2',
      content: { stdout: '', stderr: 'Boom', return_code: 1 },
    },
  ];
  const script = [
    claudeTurn('tool_use', [code, roll], { container: { id: 'box' } }),
    claudeTurn('end_turn', [output, says('No.')]),
  ];
  const { api, model } = await world(script, { hostedTools, tools: [spyTool('roll').tool] });
  expect(visible((await api.chat(CLAUDE)).steps, 'tool_result')).toMatchObject([
    { name: 'roll', success: true },
    { name: 'code_execution', content: 'Boom', success: false, hosted: true },
  ]);
  expect(model.requests[1].body).toMatchObject({
    container: 'box',
    messages: [{}, { content: [code[0], roll[0]] }, {}],
  });
});

test('an answer that breaks off takes its search and its sources with it', async () => {
  const broken = { raw: SEARCHES.anthropic.raw.replace(/event: message_delta.*/s, '') };
  const { api } = await world([broken, OK], { hostedTools });
  const run = await api.chat(CLAUDE);
  expect([run.content, run.sources, visible(run.steps, 'tool_call'), visible(run.steps, 'tool_result')]).toEqual([
    'ok',
    undefined,
    [],
    [],
  ]);
});

test('a hosted tool obeys roles, and cannot be given an approval', async () => {
  const { api, model } = await world([OK], { hostedTools, roles: { default: { tools: ['calculator'] } } });
  await api.chat(CLAUDE);
  expect(model.sent(0)).not.toContain('web_search');
  await expect(world([OK], { hostedTools, toolPolicy: { '*': { approval: true } } })).rejects.toThrow(/"web" itself/);
});

test('the other protocols have the sources too', async () => {
  const { api } = await world([SEARCHES.anthropic], { hostedTools, agents: { tides: CLAUDE } });
  const { body } = await api.post('/v1/chat/completions', {
    model: 'tides',
    messages: [{ role: 'user', content: 'When?' }],
  });
  const { content, annotations, tool_calls } = body.choices[0].message;
  const [{ url_citation: cited }] = annotations;
  expect([cited.url, content.slice(cited.start_index, cited.end_index), tool_calls]).toEqual([
    PAGE.url,
    'at noon',
    undefined,
  ]);

  const messages = [{ id: '1', role: 'user', parts: [{ type: 'text', text: 'When?' }] }];
  const ui = await api.post('/ai-sdk/chat', { ...CLAUDE, id: 'chat', messages });
  expect(ui.body).toContain(
    JSON.stringify({ type: 'source-url', sourceId: PAGE.url, url: PAGE.url, title: PAGE.title }),
  );
});

test('the text before a pause is part of the answer, and its many rounds start no compaction', async () => {
  const paused = claudeTurn('pause_turn', [says('One. '), SEARCH]);
  const costly = { raw: paused.raw.replace('"input_tokens":5', '"input_tokens":400000') };
  const { api } = await world([OK, costly, claudeTurn('end_turn', [FOUND, says('Two.')])], { hostedTools });
  await api.chat({ ...CLAUDE, conversation_id: 'c' });
  const run = await api.chat({ ...CLAUDE, conversation_id: 'c' });
  expect([run.content, run.usage.prompt_tokens, visible(run.steps, 'notice')]).toEqual(['One. Two.', 400_005, []]);
});

test('a pause whose blocks are refused goes on without them', async () => {
  const refusal = { status: 400, body: { error: { message: 'srvtoolu_1 is not known' } } };
  const { api, model } = await world([claudeTurn('pause_turn', [says('One. '), SEARCH]), refusal, OK], { hostedTools });
  expect((await api.chat(CLAUDE)).content).toBe('One. ok');
  expect(model.sent(2)).not.toContain('srvtoolu');
});

test('a call that never got its result is left out of the next turn', async () => {
  const { api, model } = await world([claudeTurn('max_tokens', [says('One. '), SEARCH]), OK], { hostedTools });
  await api.chat({ ...CLAUDE, conversation_id: 'c' });
  await api.chat({ ...CLAUDE, conversation_id: 'c' });
  expect(model.requests[1].body.messages[1].content).toEqual([{ type: 'text', text: 'One. ' }]);
});

test.each([
  ['has Responses', {}, () => OK, ['responses']],
  ['lacks it', {}, ({ dialect }) => (dialect === 'chat' ? OK : { status: 404 }), ['responses', 'chat']],
  ['is set to Chat', { OPENAI_API: 'chat' }, () => OK, ['chat']],
])("OpenAI's hosted tool, through a gateway that %s", async (_, env, script, dialects) => {
  const model = await scriptedModel(script);
  const api = await serve(model, {
    hostedTools: { web: { openai: { type: 'web_search' } } },
    env: { OPENAI_BASE_URL: `${model.url}/v1`, ...env },
  });
  const run = await api.chat({ model: 'openai/m' });
  const isOffered = dialects.at(-1) === 'responses';
  expect([run.content, model.requests.map(({ dialect }) => dialect)]).toEqual(['ok', dialects]);
  expect([model.sent(-1).includes('web_search'), visible(run.steps, 'notice').length === 0]).toEqual([
    isOffered,
    isOffered,
  ]);
});
