import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inputRequired } from '@modelcontextprotocol/server';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../helpers/free-port.js';
import { text } from '../../helpers/mcp/handler.js';
import { mcpWorld, node, pathOf, realServer } from '../../helpers/mcp/index.js';
import { modernServer } from '../../helpers/mcp/modern-server.js';
import { authServer } from '../../helpers/mcp/oauth.js';
import { everythingOn, serveWithSdk } from '../../helpers/mcp/real-servers.js';
import { calling, endOf, outcomesOf, signIn, signInWorld } from '../../helpers/mcp/sign-in-world.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { resultsIn, until } from '../../helpers/stream.js';
import { call } from '../../helpers/tools.js';
import { folder, scriptedModel, serve } from '../../helpers/world.js';

/** A server whose model calls its one tool, with the user's message as the arguments. */
async function asking(entry, env) {
  const model = await scriptedModel(({ body: { messages, tools } }) =>
    messages.at(-1).role === 'tool'
      ? { text: 'ok' }
      : { calls: [call(tools[0].function.name, JSON.parse(messages.findLast(({ role }) => role === 'user').content))] },
  );
  const options = { mcpServers: { s: entry }, env: { DATABASE_URL: await lastingDatabase(), ...env } };
  const start = async () => {
    const api = await serve(model, options);
    await until(async () => JSON.stringify(await api.get('/tools')).includes('"s.'));
    const requestFor = (name, args = {}) => ({ tools: [`s.${name}`], message: JSON.stringify(args) });
    return Object.assign(api, {
      start,
      begin: (...given) => api.open(requestFor(...given)),
      use: (...given) => api.chat(requestFor(...given)),
      answer: ({ run_id }, fields) => api.resume(run_id, { answers: [{ step_id: 'step-0', ...fields }] }),
      resultOf: async ({ run_id }) => resultsIn((await api.get(`/runs/${run_id}`)).steps)[0],
    });
  };
  return start();
}

describe('the 2026 era', () => {
  const form = (message, properties) =>
    inputRequired.elicit({ message, requestedSchema: { type: 'object', properties } });

  test('rounds of several questions go on over restarts, with the state of the server', async () => {
    const heard = [];
    const book = ({ mcpReq }) => {
      heard.push([mcpReq.requestState(), mcpReq.inputResponses]);
      const city = form('Where to?', { city: { type: 'string' }, nights: { type: 'integer', default: 2 } });
      const rounds = [
        { inputRequests: { city, pets: form('Pets?', { dog: { type: 'boolean' } }) }, requestState: 'één' },
        { requestState: 'busy' },
        { inputRequests: { pay: inputRequired.elicitUrl({ message: 'Pay', url: 'https://pay.example/1' }) } },
      ];
      return heard.length > rounds.length ? text('booked') : inputRequired(rounds[heard.length - 1]);
    };
    const { url } = await serveWithSdk(() => modernServer({ book }));
    let api = await asking({ url });
    const run = await api.use('book');
    expect(run.pending).toMatchObject([{ kind: 'input', message: 'Where to?' }]);
    const refused = await api.post(`/runs/${run.run_id}/resume`, {
      answers: [{ step_id: 'step-0', result: { town: {} } }],
    });
    expect([refused.status, refused.body.error.message]).toEqual([400, expect.stringContaining('town')]);
    for (const [fields, pending] of [
      [{ result: { city: 'Oslo' } }, [{ kind: 'input', message: 'Pets?' }]],
      [{ approve: false }, [{ kind: 'sign_in', message: 'Pay', url: 'https://pay.example/1' }]],
      [{ approve: true }, undefined],
    ]) {
      await api.close();
      api = await api.start();
      expect([(await api.answer(run, fields)).pending]).toMatchObject([pending]);
    }
    expect((await api.resultOf(run)).content).toBe('booked');
    expect(heard).toEqual([
      [undefined, undefined],
      ['één', { city: { action: 'accept', content: { city: 'Oslo', nights: 2 } }, pets: { action: 'decline' } }],
      ['busy', undefined],
      [undefined, { pay: { action: 'accept' } }],
    ]);
  });

  test('a sign-in between two rounds does not start the work again', async () => {
    const auth = await authServer();
    const heard = [];
    const work = ({ mcpReq }) => {
      heard.push(mcpReq.requestState());
      if (mcpReq.requestState()) return text('finished');
      for (const tokens of [auth.accessTokens, auth.refreshTokens]) tokens.clear();
      return inputRequired({ requestState: 'started' });
    };
    const admits = ({ headers }) => auth.accessTokens.has(headers.authorization?.replace('Bearer ', ''));
    const { url } = await serveWithSdk(() => modernServer({ work }), { admits });
    const { ann } = await signInWorld({ mcpServers: { crm: { url, oauth: { issuer: auth.url } } } });
    await signIn(ann);
    const paused = await ann.chat(calling('crm__work'));
    await signIn(ann);
    expect([outcomesOf(await endOf(ann, paused)), heard]).toEqual([['finished'], [undefined, 'started']]);
  });

  test('a resource may ask too, and closing one question closes its round', async () => {
    const { url } = await serveWithSdk(() => {
      const server = modernServer();
      server.registerResource('safe', 'safe://1', {}, ({ href }, { mcpReq: { inputResponses } }) =>
        inputResponses
          ? { contents: [{ uri: href, text: JSON.stringify(inputResponses) }] }
          : inputRequired({ inputRequests: { a: form('A?', {}), b: form('B?', {}) } }),
      );
      return server;
    });
    const api = await asking({ url });
    const run = await api.use('read_resource', { uri: 'safe://1' });
    await api.answer(run, { cancel: true });
    expect((await api.resultOf(run)).content).toContain('{"a":{"action":"cancel"},"b":{"action":"cancel"}}');
  });
});

describe('the 2025 era', () => {
  test.each(['stdio', 'streamableHttp', 'sse'])(
    'server-everything over %s: two forms at once, and both kinds of link',
    async (transport) => {
      const port = await freePort();
      if (transport !== 'stdio') await everythingOn(port, transport);
      const url = `http://127.0.0.1:${port}/${transport === 'sse' ? 'sse' : 'mcp'}`;
      const api = await asking(transport === 'stdio' ? node(realServer('everything')) : { url });
      const runs = await Promise.all([1, 2].map(() => api.use('trigger-elicitation-request')));
      expect(runs[0].pending).toMatchObject([{ kind: 'input', schema: { required: ['name'] } }]);
      await api.answer(runs[1], { result: { name: 'Ann' } });
      await api.answer(runs[0], { approve: false });
      expect((await api.resultOf(runs[1])).content).toMatch(/Name: Ann.*"integer": 42/s);
      expect((await api.resultOf(runs[0])).content).toContain('declined');

      const run = await api.use('trigger-url-elicitation', { url: 'https://pay.example/1', errorPath: true });
      expect(run.pending).toMatchObject([{ kind: 'sign_in', url: 'https://modelcontextprotocol.io' }]);
      expect((await api.answer(run, { approve: true })).pending).toMatchObject([{ url: 'https://pay.example/1' }]);
      await api.answer(run, { approve: true });
      expect((await api.resultOf(run)).content).toContain('completed the URL');
    },
  );

  test('can be asked of a server that speaks both', async () => {
    const { url } = await serveWithSdk(({ era }) => modernServer({ era: () => text(era) }), { legacy: 'stateless' });
    const { use } = await mcpWorld({ usual: { url }, held: { url, protocolVersion: 'legacy' } });
    expect([(await use('usual.era')).content, (await use('held.era')).content]).toEqual(['modern', 'legacy']);
  });

  async function overStdio(env) {
    const NOTES = join(folder(), 'notes');
    const api = await asking({ ...node(pathOf('asking-server.js')), env: { NOTES } }, env);
    return { api, notes: () => (existsSync(NOTES) ? readFileSync(NOTES, 'utf8').trim().split('\n') : []) };
  }

  test('each of two calls gets its own question, one on another node and one after a restart', async () => {
    const { api, notes } = await overStdio();
    const [ann, bob] = await Promise.all(['Ann', 'Bob'].map((who) => api.use('ask', { who })));
    expect([ann, bob].map(({ pending }) => pending[0].message)).toEqual(['A word, Ann?', 'A word, Bob?']);
    const other = await api.start();
    expect((await other.answer(bob, { result: { word: 'yes' } })).stop_reason).toBe('stop');
    expect((await other.resultOf(bob)).content).toBe('Bob: yes');
    await api.close();
    await other.answer(ann, { result: { word: 'no' } });
    expect(await other.resultOf(ann)).toMatchObject({ code: 'outcome_unknown', may_have_run: true });
    expect(
      notes()
        .filter((line) => line.startsWith('ask'))
        .sort(),
    ).toEqual(['ask Ann', 'ask Bob']);
  });

  test("a model's parallel calls are under way together, even the first of their tool", async () => {
    const { api, model, untilListed } = await mcpWorld({ s: node(pathOf('asking-server.js')) });
    await untilListed('s.meet');
    model.script = [{ calls: [1, 2].map((n) => call('s__meet', { n })) }, { text: 'ok' }];
    const { steps } = await api.chat({ tools: ['s.meet'] });
    expect(resultsIn(steps).map(({ content }) => content)).toEqual(['2 present', '2 present']);
  });

  test('a question that could be for either of two calls goes to neither, and the next call has a connection to itself', async () => {
    const { api, notes } = await overStdio();
    const bystander = await api.begin('hang');
    await until(() => notes().includes('hang'));
    const first = await api.use('ask', { who: 'Ann' });
    expect((await api.resultOf(first)).content).toMatch(/^Ann: cancel\n.*make it again/);
    expect((await api.use('ask', { who: 'Ann' })).pending).toMatchObject([{ message: 'A word, Ann?' }]);
    expect((await api.get(`/runs/${bystander.runId}`)).pending).toEqual([]);
  });

  test('the late question of a call that was cancelled does not go to the next call', async () => {
    const { api, notes } = await overStdio();
    const cancelled = await api.begin('ask', { who: 'Ann', afterMs: 700 });
    await until(() => notes().includes('ask Ann'));
    await api.cancel(cancelled.runId);
    const { pending = [] } = await api.use('ask', { who: 'Bob', afterMs: 1000 });
    expect(JSON.stringify(pending)).not.toContain('Ann');
  });

  test('the server hears of a cancel, and a run goes on when the server stops waiting', async () => {
    const { api, notes } = await overStdio();
    const impatient = await api.use('ask', { who: 'Bob', timeout: 500 });
    await until(async () => (await api.get(`/runs/${impatient.run_id}`)).status === 'done');
    expect(await api.resultOf(impatient)).toMatchObject({
      code: 'failed',
      content: expect.stringMatching(/timed out/),
    });
    await api.cancel((await api.use('ask', { who: 'Ann' })).run_id);
    await until(() => notes().includes('cancelled Ann'));
  });
});
