import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { modelCallSchema } from '../../../src/protocol/admin.ts';
import { copyStore } from '../../../src/store/copy.ts';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { pdf, png } from '../../helpers/documents.js';
import { asking, byId, openStore, picture, upload } from '../../helpers/files.js';
import { watchedWorld } from '../../helpers/guards.js';
import { hostedTools } from '../../helpers/hosted-turns.js';
import { calling, signIn, signInWorld } from '../../helpers/mcp/sign-in-world.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { until } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { byAgent, delegating, named } from '../../helpers/trees.js';
import { folder, scriptedModel, serve, world } from '../../helpers/world.js';

const OK = { text: 'ok' };
const BUSY = { status: 503, headers: { 'retry-after-ms': '1' } };
const OVERFLOW = { status: 400, body: { error: { code: 'context_length_exceeded', message: 'prompt is too long' } } };
const look = spyTool('shop.look', { parameters: { type: 'object', properties: { sku: { type: 'string' } } } }).tool;
const looks = { calls: [call('shop__look', { sku: 'A1' })] };
const mine = {
  type: 'function',
  function: { name: 'mine', description: 'Of the caller', parameters: { type: 'object' } },
};
const words = (count) => 'word '.repeat(count);
const chatty = (turns, length) =>
  Array.from({ length: turns }, (_, n) => [
    { role: 'user', content: `Q${n} ${words(length)}` },
    { role: 'assistant', content: `A${n}` },
  ]).flat();
const isSummaryCall = ({ text }) => text.includes('Summarise the conversation');
const summarising = (answer) => (request, n) => (isSummaryCall(request) ? { text: `Summary ${n}` } : answer(n));

/** An answer whose prompt was read from the vendor's cache. */
const cached = (prompt) => {
  const usage = { prompt_tokens: prompt, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 5 } };
  const chunk = { choices: [{ index: 0, delta: { content: 'ok' }, finish_reason: 'stop' }], usage };
  return { raw: `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n` };
};

async function callsOf(api, runIds) {
  const calls = [];
  for (const id of runIds) {
    const { timeline } = await api.get(`/admin/runs/${id}`);
    for (const span of timeline) {
      if (span.type === 'model_call') calls.push(await api.get(`/admin/runs/${id}/model-calls/${span.n}`));
      if (span.type === 'child') calls.push(...(await callsOf(api, [span.run_id])));
    }
  }
  return calls;
}

/** The dialect gives every schema its `properties`. */
const asFunction = ({ name, description, parameters }) => ({
  type: 'function',
  function: { name, description, parameters: { properties: {}, ...parameters } },
});

/** The body of a request to Chat Completions that says the same. */
function asChatBody({ model, system, messages, tools, tool_choice: choice, options, ...shown }) {
  const { temperature, top_p, stop, seed, frequency_penalty, presence_penalty, max_tokens, parallel_tool_calls } =
    shown;
  const contentOf = (content) => {
    if (typeof content === 'string') return content || null;
    if (content.every(({ type }) => type === 'text')) return content.map(({ text }) => text).join('\n\n');
    return content.map((part) => (part.type === 'file' ? { type: 'file', file: part.file } : part));
  };
  const named = choice.name ? { type: 'function', function: choice } : choice;
  return {
    model: model.split('/')[1],
    messages: [
      ...(system ? [{ role: 'system', content: system }] : []),
      ...messages.map((message) => ({ ...message, content: contentOf(message.content) })),
    ],
    tools: tools.length > 0 ? tools.map(asFunction) : undefined,
    tool_choice: choice === 'auto' ? undefined : named,
    ...{ temperature, top_p, stop, seed, frequency_penalty, presence_penalty, max_tokens, parallel_tool_calls },
    ...options,
  };
}

const received = (model) =>
  model.requests.map(({ body: { stream, stream_options, response_format, ...body } }) => body);

/** `sends` are texts that some request must have had, to show that the case is what it is named for. */
const CASES = {
  'tools and settings': {
    script: [looks, OK],
    config: { models: { 'chat/*': { options: { service_tier: 'flex' } } } },
    act: (api) =>
      api.chat({
        ...{ system: 'Be brief.', temperature: 0.2, top_p: 0.9, stop: ['END'], seed: 7, max_tokens: 99 },
        ...{ frequency_penalty: 0.1, presence_penalty: 0.3, parallel_tool_calls: false, tool_choice: 'required' },
      }),
    sends: ['"flex"', '"required"'],
  },
  'retries, a broken answer and a fallback': {
    script: [BUSY, { text: 'Half', end: 'reset' }, looks, OK],
    config: { env: { PROVIDER_RETRIES: '1' } },
    act: (api) => api.chat({ fallback_models: ['chat/other'] }),
    sends: ['"other"'],
  },
  'a run that fails': { script: [{ status: 401 }], act: (api) => api.chat({}, 'error') },
  "hooks' additions, directions and rejections": {
    script: [looks, { text: 'Rude' }, OK],
    config: {
      hooks: {
        beforeRun: () => ({ system: 'Added by a hook.' }),
        beforeModelCall: ({ iteration }) =>
          iteration === 1 ? { model: 'chat/small', tools: ['shop.*'], toolChoice: { name: 'shop.look' } } : undefined,
        afterModelCall: ({ text }) => (text === 'Rude' ? { retry: 'Be kind.' } : undefined),
        afterToolCall: () => ({ result: 'Replaced' }),
      },
    },
    act: (api) => api.chat(),
    sends: ['Added by a hook.', '"small"', 'Be kind.', 'Replaced'],
  },
  'a steer that a hook adds to while the model answers': {
    script: () => OK,
    config: { hooks: { beforeRun: ({ input }) => ({ system: `About ${input.at(-1).content}.` }) } },
    async act(api, model) {
      const { opened, open } = gate();
      model.script = [{ text: 'First', hold: opened }, OK];
      const first = await api.open({ conversation_id: 'c' });
      await until(() => model.requests.length === 1);
      await api.post('/chat', { conversation_id: 'c', message: 'more', if_busy: 'steer', background: true });
      open();
      await first.end();
    },
    sends: ['About Hello.', 'About more.'],
  },
  'a schema, a correction and references': {
    script: [looks, { text: 'Not JSON' }, { text: '{}' }],
    act: (api) =>
      api.chat({ conversation_id: 'c', response_schema: { type: 'object' }, references: true, context: { a: 1 } }),
    sends: ['does not fit the JSON Schema', '{{context:a}}'],
  },
  'the last iteration': {
    script: [looks, OK],
    act: (api) => api.chat({ max_iterations: 2, on_max_iterations: 'answer' }),
    sends: ['"none"'],
  },
  "an approval, a caller's tool and an undo": {
    script: [looks, { calls: [call('mine'), call('shop__look')] }, OK],
    config: { toolPolicy: { 'shop.look': { approval: true, visibility: 'name' } } },
    async act(api) {
      const { run_id } = await api.chat({ tools: ['shop.look', mine] });
      await api.post(`/runs/${run_id}/undo`);
      const { pending } = await api.resume(run_id, { message: 'Otherwise' });
      const answers = pending.map(({ step_id, kind }) => ({
        step_id,
        ...(kind === 'approval' ? { approve: true } : { result: 'Mine' }),
      }));
      await api.resume(run_id, { answers });
    },
    sends: ['Of the caller', 'Otherwise', 'Mine'],
  },
  'a conversation that is later compacted, edited and regenerated': {
    script: summarising((n) => ({ text: `A${n}`, usage: { prompt: 1 } })),
    async act(api) {
      const say = (message, more) => api.chat({ conversation_id: 'c', message, ...more });
      const [first, second] = [await say('One'), await say('Two'), await say('Three')];
      await api.post('/conversations/c/compact');
      await say('Four');
      await say('Five');
      await api.post('/conversations/c/compact');
      await say('Six');
      await say('Two again', { parent_message_id: first.message_id });
      await say(undefined, { parent_message_id: second.user_message_id });
    },
    sends: ['Summary 3', 'Summary 6', 'Two again'],
  },
  'a summary in several pieces, with guidance and a retry': {
    script: (request, n) => (n === 1 ? BUSY : summarising(() => OK)(request, n)),
    config: { models: { 'chat/m': { contextWindow: 2000 } }, hooks: { beforeCompaction: () => 'Keep the dates.' } },
    act: (api) => api.chat({ messages: [...chatty(12, 200), { role: 'user', content: 'And?' }] }),
    sends: ['What came before, in summary: Summary 2', 'Keep the dates.'],
  },
  "a summary at the end of the run's own prompt": {
    script: summarising((n) => cached(n === 1 ? 9000 : 10)),
    async act(api) {
      for (const n of [0, 1, 2, 3])
        await api.chat({
          conversation_id: 'c',
          message: `Q${n} ${words(900)}`,
          compact_at_tokens: 8000,
          max_tokens: 50,
        });
    },
    sends: ['Do not go on with the conversation'],
  },
  'an overflow, and a result that is cut to the window': {
    script: summarising((n) => [{ calls: [call('long')] }, OVERFLOW][n] ?? OK),
    config: {
      tools: [spyTool('long', { behave: () => words(9000) }).tool],
      models: { 'chat/m': { contextWindow: 9000 } },
    },
    act: (api) => api.chat({ messages: [...chatty(3, 100), { role: 'user', content: 'Read' }] }),
    sends: ['<transcript>'],
  },
  'deferred tools, one of them forced': {
    script: [
      { calls: [call('use_tool', { name: 'shop.look', arguments: {} })] },
      { calls: [call('find_tools', { query: 'look' })] },
      OK,
    ],
    config: { toolPolicy: { 'shop.*': { deferred: true } } },
    act: (api) => api.chat({ conversation_id: 'c', tool_choice: { name: 'shop.look' } }),
    sends: ['You must call this tool now', 'More tools can be found'],
  },
  'legs, with other tools and a rewritten history': {
    script: [{ calls: [call('mine')] }, { calls: [call('mine')] }, OK],
    async act(api) {
      const messages = [{ role: 'user', content: 'Go' }];
      for (const n of [0, 1, 2]) {
        const tools = [{ ...mine, function: { ...mine.function, description: `Leg ${n}` } }];
        if (n === 2) messages[0] = { role: 'user', content: 'Rewritten' };
        const { body } = await api.post('/v1/chat/completions', {
          model: 'chat/m',
          messages,
          tools,
          temperature: n / 4,
        });
        const { message } = body.choices[0];
        messages.push(message, { role: 'tool', tool_call_id: message.tool_calls?.[0].id, content: `Result ${n}` });
      }
    },
    runs: 1,
    sends: ['Leg 2', 'Rewritten'],
  },
  'a handoff, a child, and the next turn': {
    script: byAgent({
      desk: [{ calls: [call('handoff__billing')] }],
      billing: [undefined, { calls: [delegating('clerk')] }],
      clerk: [looks],
    }),
    config: {
      agents: named({
        desk: { handoffs: ['billing'] },
        billing: { delegates: ['clerk'], temperature: 0.1, refuseRoles: ['assistant'] },
        clerk: { tools: ['shop.look'], providerOptions: { chat: { user: 'clerk' } } },
      }),
    },
    async act(api) {
      await api.chat({
        conversation_id: 'c',
        agent: 'desk',
        messages: [...chatty(1, 1), { role: 'user', content: 'Hi' }],
      });
      await api.chat({ conversation_id: 'c' });
    },
    sends: ['"clerk"', 'agents__clerk'],
  },
  'files, and pictures that the provider refuses': {
    script: [OK, { status: 400 }, OK],
    async act(api) {
      const notes = (await upload(api, 'notes.txt', 'The harvest was quince')).body;
      const report = (await upload(api, 'report.pdf', pdf(['A report']))).body;
      await api.chat({ conversation_id: 'c', messages: asking(picture(png(1)), byId(notes.id), byId(report.id)) });
      await api.chat({ conversation_id: 'c', messages: asking(picture(png(2))) });
    },
    sends: ['quince', png(2).toString('base64'), 'was left out'],
  },
};

const BY_MODEL = '/admin/usage?group_by=agent,model';

async function forgetLedger(url) {
  const opened = await openDatabase(url, 'URL', { leaseMs: 10_000 });
  await opened.database.run('DELETE FROM ledger');
  await opened.database.run('UPDATE runs SET booked_epoch = 0, category = NULL');
  await closeDatabase(opened);
}

test.each(Object.keys(CASES))('is what the provider received, under another config too: %s', async (name) => {
  const { script, config = {}, act, sends = [], runs } = CASES[name];
  const [model, DATABASE_URL] = [await scriptedModel(script), await lastingDatabase()];
  const api = await serve(model, { tools: [look], ...config, env: { DATABASE_URL, ...config.env } });
  await act(api, model);
  const booked = await api.get(BY_MODEL);
  await api.close();
  const sent = JSON.stringify(received(model));
  expect(sends.filter((text) => !sent.includes(text))).toEqual([]);

  await forgetLedger(DATABASE_URL);
  const later = await serve(model, {
    env: { DATABASE_URL, BUILTIN_TOOLS: '' },
    tools: [{ ...look, description: 'Changed since' }],
    models: { '*': { contextWindow: 600, options: { changed: true } } },
  });
  const ids = (await later.get('/runs?limit=100')).data.map(({ id }) => id).reverse();
  expect(ids).toHaveLength(runs ?? ids.length);
  const calls = await callsOf(later, ids);
  expect(calls.map(asChatBody)).toEqual(received(model));
  expect(calls.flatMap(({ lacks }) => lacks)).toEqual([]);
  for (const each of calls) expect(modelCallSchema.strict().parse(each)).toEqual(each);

  // The ledger has these calls, and the logs alone give the same.
  const tokensIn = (usages) => usages.reduce((sum, { total_tokens }) => sum + total_tokens, 0);
  expect(tokensIn(booked.data)).toBe(tokensIn(calls.map(({ usage }) => usage)));
  await expect.poll(() => later.get(BY_MODEL)).toEqual(booked);
});

test('posted calls of deferred tools are shown as the model was given them', async () => {
  const script = [{ calls: [call('use_tool', { name: 'shop.look', arguments: {} })] }, OK];
  const { api, model } = await world(script, { tools: [{ ...look, deferred: true }] });
  const messages = [{ id: 'u', role: 'user', content: 'Hi' }];
  const run = { threadId: 't', runId: 'r', tools: [], context: [] };
  const events = (await api.post('/ag-ui', { ...run, messages })).body;
  const [, id] = /"toolCallId":"([^"]+)"/.exec(events);
  messages.push(
    {
      id: 'a',
      role: 'assistant',
      toolCalls: [{ id, type: 'function', function: { name: 'shop.look', arguments: '{}' } }],
    },
    { id: 'r', role: 'tool', toolCallId: id, content: 'Seen' },
    { id: 'v', role: 'user', content: 'More' },
  );
  await api.post('/ag-ui', { ...run, messages });
  const shown = await api.get(`/admin/runs/${(await api.get('/runs')).data[0].id}/model-calls/0`);
  expect(shown.messages[1].tool_calls[0].function.name).toBe('use_tool');
  expect(asChatBody(shown)).toEqual(received(model).at(-1));
});

test("Claude's call has its thinking back, and the plea that spares its cache", async () => {
  const { api, model } = await world([{ thinking: 'Hm', ...looks }, looks, OK], { tools: [look] });
  const { run_id } = await api.chat({
    model: 'anthropic/claude-sonnet-4-5',
    thinking: 'low',
    max_iterations: 2,
    on_max_iterations: 'answer',
  });
  const [, pleading, insisting] = await callsOf(api, [run_id]);
  const { content } = model.requests[1].body.messages[1];
  expect(JSON.stringify(pleading.messages[1].provider_state)).toContain(content[0].signature);
  expect(model.sent(1)).toContain(JSON.stringify(pleading.messages.at(-1).content));
  expect([pleading, insisting]).toMatchObject([
    { tool_choice: 'auto', thinking: 'low', status: 'discarded', lacks: [], messages: { length: 4 } },
    { tool_choice: 'none', lacks: [], messages: { length: 3 }, steps: [{ content: 'ok' }] },
  ]);
});

describe('what is stored', () => {
  test("is each definition once, and nothing of a caller's tools", async () => {
    const { env, database } = await openStore();
    const { api } = await world([OK], { env, tools: [look] });
    for (const _ of [1, 2]) await api.chat({ tools: ['shop.look', mine] });
    const rows = await database.all('SELECT body FROM definitions');
    expect(rows.map(({ body }) => JSON.parse(body).name)).toEqual(['shop__look']);

    // The node knows that it is there, and so never asks again.
    await database.run('DELETE FROM definitions');
    const { run_id } = await api.chat({ tools: ['shop.look', mine] });
    expect(await callsOf(api, [run_id])).toMatchObject([
      { tools: [{ name: 'mine' }], lacks: [expect.stringContaining('missing from the database')] },
    ]);
  });

  test("has an MCP server's tools as they were for their owner, and only until the owner is erased", async () => {
    const { env, database } = await openStore();
    const { ann, bob, model } = await signInWorld({ env, roles: { ops: { owners: ['bob'], admin: true } } });
    const stored = async () => JSON.stringify(await database.all('SELECT body FROM definitions'));
    for (const _ of ['at first', 'after an erasure']) {
      const before = await ann.chat(calling());
      await signIn(ann);
      const after = await ann.chat(calling('crm__whoami'));
      const calls = await callsOf(bob, [before.run_id, after.run_id]);
      expect(calls.map(asChatBody)).toEqual(received(model).slice(-3));
      expect(await stored()).toContain('of_ann');
      await ann.request('DELETE', '/owner');
      expect(await stored()).not.toContain('crm');
    }
  });

  test("has no credential of the config's options and hosted tools", async () => {
    const mcp = { type: 'mcp', server_label: 'x', authorization: 'sesame', headers: { a: 'sesame' } };
    const { api, model, placesOf } = await watchedWorld([OK], {
      env: { SHOP_TOKEN: 'sesame-of-the-shop' },
      hostedTools: { web: hostedTools.web, shop: { responses: mcp } },
      models: { 'responses/m': { options: { user: 'sesame-of-the-shop', max_tool_calls: 3 } } },
    });
    const { run_id } = await api.chat({ model: 'responses/m', tools: ['web', 'shop'] });
    const [{ hosted_tools, options }] = await callsOf(api, [run_id]);
    expect(hosted_tools).toEqual([
      { name: 'shop', definition: { ...mcp, authorization: '[secret]', headers: '[secret]' } },
      { name: 'web', definition: model.requests[0].body.tools[1] },
    ]);
    expect([options, placesOf('sesame')]).toEqual([{ user: '[secret]', max_tool_calls: 3 }, ['model']]);
  });
});

describe('says what it lacks', () => {
  test('once a run that it read is deleted, of which no summary is left either', async () => {
    const script = (request) => ({ text: isSummaryCall(request) ? 'They spoke of quince.' : 'ok' });
    const { api, placesOf } = await watchedWorld(script);
    const say = (message) => api.chat({ conversation_id: 'c', message });
    const [, secret, next] = [await say('Pears'), await say('quince'), await say('Plums')];
    const compaction = (await api.post('/conversations/c/compact')).body;
    expect(await callsOf(api, [compaction.run_id])).toMatchObject([{ summary: 'They spoke of quince.' }]);
    await api.request('DELETE', `/runs/${secret.run_id}`);
    const calls = await callsOf(api, [next.run_id, compaction.run_id]);
    expect(calls[0].messages.map(({ content }) => content)).toEqual(['Pears', 'ok', 'Plums']);
    expect(calls.map(({ lacks }) => lacks)).toEqual(Array(2).fill([expect.stringContaining('since been deleted')]));
    expect(placesOf('quince')).not.toContain('disk');
  });

  test('once a file is deleted, and leaves out bytes where asked', async () => {
    const { api } = await world();
    const file = (await upload(api, 'a.png', png(1))).body;
    const { run_id } = await api.chat({ messages: asking(byId(file.id)) });
    const read = () => api.get(`/admin/runs/${run_id}/model-calls/0?files=omit`);
    expect(await read()).toMatchObject({
      lacks: [],
      messages: [{ content: [{ text: 'Look' }, { image_url: { url: 'data:image/png;base64,' } }] }],
    });
    await api.request('DELETE', `/files/${file.id}`);
    expect((await read()).lacks).toEqual([expect.stringContaining('since been deleted')]);
  });

  test('while the call is under way', async () => {
    const { api } = await world([{ text: 'Half', end: 'hang' }], { tools: [look] });
    const { run_id } = (await api.post('/chat', { message: 'Hi', tools: ['shop.look'], background: true })).body;
    await expect
      .poll(() => api.get(`/admin/runs/${run_id}/model-calls/0`), { timeout: 20_000 })
      .toMatchObject({
        status: 'running',
        tools: [{ name: 'shop__look' }],
        messages: [{ content: 'Hi' }],
        steps: [{ content: 'Half' }],
        lacks: [expect.stringContaining('logged when it ends')],
      });
  });

  test.each(['format-2', 'format-5', 'format-6', 'attachments/format-5'])('for the runs of %s', async (name) => {
    const [path, DATABASE_URL] = [join(folder(), 'db'), await lastingDatabase()];
    copyFileSync(new URL(`../../stores/${name}.db`, import.meta.url), path);
    await copyStore(path, DATABASE_URL);
    const { api } = await world([OK], { env: { DATABASE_URL, RUN_RETENTION_MS: '0' } });
    const recorded = readFileSync(new URL(`../../stores/${name}.json`, import.meta.url), 'utf8');
    const runs = (await api.get('/runs?limit=100')).data.filter(
      ({ id, status }) => recorded.includes(id) && status === 'done',
    );
    const earlier = (
      await callsOf(
        api,
        runs.map(({ id }) => id),
      )
    ).filter(({ lacks }) => lacks.length > 0);
    expect(earlier.length).toBeGreaterThan(2);
    for (const each of earlier) {
      expect(modelCallSchema.parse(each).lacks).toEqual([
        expect.stringMatching(/^An earlier release|^The process died/),
      ]);
      const { input } = await api.get(`/runs/${each.run_id}`);
      const asked = input.at(-1)?.content;
      if (each.purpose === 'answer' && typeof asked === 'string')
        expect(JSON.stringify(each.messages)).toContain(JSON.stringify(asked).slice(1, -1));
    }
  });
});

test.each([
  ['1', 404],
  ['-1', 400],
  ['first', 400],
  ['0?files=all', 400],
])('model-calls/%s is a %i', async (tail, status) => {
  const { api } = await world();
  const { run_id } = await api.chat();
  expect((await api.request('GET', `/admin/runs/${run_id}/model-calls/${tail}`)).status).toBe(status);
});
