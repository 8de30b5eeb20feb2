import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { createEngine, createServer, StepstreamError } from '../../app/index.ts';
import { createClient } from '../../client/index.ts';
import { Api } from '../helpers/api.js';
import { stepsAfter } from '../helpers/stream.js';
import { call, spyTool } from '../helpers/tools.js';
import { BASE_ENV, MODELS, scriptedModel, serve } from '../helpers/world.js';

async function engineFor(model, options) {
  const engine = await createEngine({
    env: { DATABASE_URL: 'sqlite::memory:' },
    providers: model.providers,
    ...options,
  });
  onTestFinished(() => engine.close());
  return engine;
}

async function all(stream) {
  const events = [];
  for await (const event of await stream) events.push(event);
  return events;
}

test.each(MODELS)('%s: the same steps as over HTTP', async (name) => {
  const model = await scriptedModel((_, n) =>
    n % 2 ? { text: ['4', '2'] } : { thinking: 'Hm', calls: [call('calculator', { expression: '6*7' }, 'a')] },
  );
  const essence = (events) => stepsAfter(events).map(({ created_at, duration_ms, ...step }) => step);
  const events = await all((await engineFor(model)).chat({ model: name, message: 'Hello' }));
  expect(essence(events)).toEqual(essence((await (await serve(model)).chat({ model: name })).events));
  expect(events.at(-1)).toMatchObject({ event: 'done', data: { content: '42' } });
});

test('a program answers an approval, follows from an id, and is refused like any caller', async () => {
  const engine = await engineFor(await scriptedModel([{ calls: [call('pay')] }, { text: 'ok' }]), {
    tools: [spyTool('pay', { approval: true }).tool],
  });
  const paused = (await all(engine.chat({ message: 'Pay' }, { owner: 'ann' }))).at(-1);
  const { run_id, pending } = paused.data;
  const answers = [{ step_id: pending[0].step_id, approve: true }];
  await expect(engine.resume(run_id, { answers })).rejects.toMatchObject({ code: 'not_found' });
  await expect(engine.chat({ mesage: 'Hi' })).rejects.toMatchObject({ code: 'unknown_field' });
  const resumed = await all(engine.resume(run_id, { answers }, { owner: 'ann' }));
  expect(stepsAfter(await all(engine.follow(run_id, { owner: 'ann', lastEventId: paused.id })))).toEqual(
    stepsAfter(resumed),
  );
});

test('a signal cancels, and so does leaving the loop where that was asked for', async () => {
  const engine = await engineFor(await scriptedModel([{ text: 'Half', end: 'hang' }]));
  expect((await all(engine.chat({ message: 'Hi' }, { signal: AbortSignal.timeout(20) }))).at(-1).data.stop_reason).toBe(
    'cancelled',
  );
  const stream = await engine.chat({ message: 'Hi', on_disconnect: 'cancel' });
  for await (const _ of stream) break;
  expect((await all(engine.follow(stream.runId))).at(-1).data.stop_reason).toBe('cancelled');
});

test('a run that is cut off by close does not look complete', async () => {
  const engine = await engineFor(await scriptedModel([{ text: 'Half', end: 'hang' }]), {
    env: { DATABASE_URL: 'sqlite::memory:', SHUTDOWN_GRACE_MS: '0' },
  });
  const reading = expect(all(await engine.chat({ message: 'Hi' }))).rejects.toMatchObject({ code: 'handed_over' });
  await engine.close();
  await reading;
});

/** One node, by all three ways in. */
async function node(script, options) {
  const { providers } = await scriptedModel(script);
  const env = { ...BASE_ENV, DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' };
  const server = await createServer({ env, providers, ...options });
  onTestFinished(() => server.close());
  const baseUrl = await server.listen();
  return { engine: server.engine, client: createClient({ baseUrl }), api: new Api(baseUrl) };
}

const methodsOf = (object, path = '') =>
  Object.entries(object).flatMap(([name, value]) =>
    typeof value === 'function' ? path + name : methodsOf(value, `${path}${name}.`),
  );

/** The engine's method for each route. A new route needs a line here, and the method. */
const METHODS = {
  chat: 'chat',
  followRun: 'follow',
  resumeRun: 'resume',
  cancelRun: 'cancel',
  undoIteration: 'undo',
  sendCallback: 'callback',
  listRuns: 'runs.list',
  getRun: 'runs.get',
  deleteRun: 'runs.delete',
  createReadToken: 'runs.token',
  listConversations: 'conversations.list',
  getConversation: 'conversations.get',
  updateConversation: 'conversations.update',
  deleteConversation: 'conversations.delete',
  listMessages: 'conversations.messages',
  listBranchRuns: 'conversations.runs',
  compactConversation: 'conversations.compact',
  cancelConversation: 'conversations.cancel',
  uploadFile: 'files.upload',
  listFiles: 'files.list',
  getFile: 'files.get',
  downloadFile: 'files.content',
  deleteFile: 'files.delete',
  listConnections: 'connections.list',
  beginSignIn: 'connections.begin',
  finishSignIn: 'connections.finish',
  deleteConnection: 'connections.delete',
  listTools: 'tools',
  listModels: 'models',
  listAgents: 'agents',
  getMe: 'me',
  adminGetRun: 'admin.runs.get',
  adminGetModelCall: 'admin.runs.modelCall',
  adminCancelRun: 'admin.runs.cancel',
  adminListApprovals: 'admin.approvals',
  adminGetHealth: 'admin.health',
  adminListWebhooks: 'admin.webhooks',
  getUsage: 'usage',
  getAllUsage: 'admin.usage',
  getOverview: 'admin.overview',
  listAllRuns: 'admin.runs.list',
  setFeedback: 'runs.setFeedback',
  deleteFeedback: 'runs.deleteFeedback',
  exportOwner: 'exportOwner',
  deleteOwner: 'deleteOwner',
  exportAnyOwner: 'admin.exportOwner',
  deleteAnyOwner: 'admin.deleteOwner',
};

test('every route has its method in the engine, and in the client', async () => {
  const { engine, client, api } = await node([]);
  const ONLY_FOR_HTTP = ['Other protocols', 'Operations', 'Chat page', 'Sign-in pages'];
  const operations = Object.values((await api.get('/openapi.json')).paths)
    .flatMap(Object.values)
    .filter(({ tags }) => !ONLY_FOR_HTTP.includes(tags[0]));
  expect(Object.keys(METHODS).sort()).toEqual(operations.map(({ operationId }) => operationId).sort());
  expect(methodsOf(engine).sort()).toEqual([...Object.values(METHODS), 'close'].sort());
  // The client has these on its `Run`.
  expect([...methodsOf(client), 'resume', 'cancel', 'undo'].sort()).toEqual(Object.values(METHODS).sort());
});

test('the engine reads, changes and refuses as the client does', async () => {
  const { engine, client } = await node(() => ({ text: 'Hi' }), { agents: { helper: {} } });
  const file = await engine.files.upload(Buffer.from('Notes'), { name: 'a.txt' });
  const content = [{ type: 'file', file: { file_id: file.id } }];
  const { run_id } = await (
    await engine.chat({ messages: [{ role: 'user', content }], conversation_id: 'c' })
  ).result();
  expect((await engine.conversations.update('c', { title: 'Mine' })).title).toBe('Mine');
  const calls = [
    ...['runs.list', 'conversations.list', 'files.list', 'tools', 'models', 'agents', 'usage'].map((name) => [name]),
    ['runs.list', { status: 'paused' }],
    ['runs.get', run_id],
    ['runs.get', run_id, { files: 'ids' }],
    ['conversations.get', 'c'],
    ['conversations.messages', 'c', { limit: 1 }],
    ['conversations.runs', 'c', { files: 'ids' }],
    ['conversations.cancel', 'c'],
    ['files.get', file.id],
    ['runs.list', { limit: 0 }],
    ['runs.token', 'none'],
    ['conversations.update', 'c', { titel: 'x' }],
    ['conversations.messages', 'c', { leaf: 'none' }],
  ];
  const outcome = (way, [name, ...args]) =>
    name
      .split('.')
      .reduce(
        (part, key) => part[key],
        way,
      )(...args)
      .catch((error) => [error instanceof StepstreamError, error.status, error.code, error.message]);
  for (const each of calls) expect(await outcome(engine, each), each[0]).toEqual(await outcome(client, each));

  expect((await engine.runs.list({ owner: 'ann' })).data).toEqual([]);
  await expect(engine.runs.list({ onwer: 'ann' })).rejects.toMatchObject({ code: 'unknown_field' });
  expect(await engine.conversations.compact('c')).toMatchObject({ conversation_id: 'c', stop_reason: 'stop' });
  await engine.conversations.delete('c');
  expect((await client.conversations.list()).data).toEqual([]);
});

test('a program takes a step back, lends out a run, and deletes it and its owner', async () => {
  const { engine, client, api } = await node(() => ({ calls: [call('calculator', { expression: '6*7' })] }));
  const start = async () => (await (await engine.chat({ message: 'Go', step_mode: true })).result()).run_id;
  const [first] = [await start(), await start()];
  expect(await engine.undo(first)).toMatchObject([{ name: 'calculator', success: true }]);
  const { token } = await engine.runs.token(first);
  expect((await api.request('GET', `/runs/${first}/events?token=${token}`)).status).toBe(200);
  await engine.runs.delete(first);
  expect((await client.runs.list()).data).toHaveLength(1);
  await engine.deleteOwner();
  expect((await client.runs.list()).data).toEqual([]);
});

test('result() gives the ending beside the events, and rejects for a run that fails', async () => {
  const { engine } = await node(() => ({ calls: [call('calculator', { expression: '1' })] }));
  const paused = await engine.chat({ message: 'Go', step_mode: true });
  const [events, done] = await Promise.all([all(paused), paused.result()]);
  expect([events.at(-1).data, await paused.result()]).toEqual([done, done]);
  const failure = await (await engine.chat({ message: 'Go', max_iterations: 1 })).result().catch((error) => error);
  expect(failure).toBeInstanceOf(StepstreamError);
  expect(failure).toMatchObject({ code: 'max_iterations', details: { iterations: 1 } });
});

test('a run that nobody reads is not kept in memory, and can still be read later', async () => {
  const { engine, api } = await node(() => ({ text: 'word '.repeat(1000) }));
  const stream = await engine.chat({ message: 'Hi' });
  await engine.follow(stream.runId);
  await expect.poll(() => api.get('/metrics')).toMatch(/^stepstream_held_bytes 0$/m);
  expect((await all(stream)).map(({ event }) => event)).toEqual(['process_step', 'done']);
});

test('a stream that waits through pauses holds nothing while unread, and its result is the last ending', async () => {
  const { engine, api } = await node([{ calls: [call('current_time')] }, { text: 'Noon' }]);
  const { run_id } = await (await engine.chat({ message: 'Hi', step_mode: true })).result();
  const waiting = await engine.follow(run_id, { wait: true });
  await expect.poll(() => api.get('/metrics')).toMatch(/^stepstream_held_bytes 0$/m);
  const endings = [waiting.result(), all(waiting).then((events) => events.at(-1).data)];
  await engine.resume(run_id);
  expect(await Promise.all(endings)).toMatchObject([{ content: 'Noon' }, { content: 'Noon' }]);
});

const Order = z.object({
  id: z.string().refine((id) => id.startsWith('A'), 'must start with A'),
  total: z.number(),
  tags: z.array(z.string()).default([]),
});

test('a zod response_schema sends a wrong answer back to the model, and parses the right one', async () => {
  const { engine } = await node([{ text: '{"id": "A1", "total": "5"}' }, { text: '{"id": "A1", "total": 5}' }]);
  const { output } = await (await engine.chat({ message: 'Order?', response_schema: Order })).result();
  expect(output).toEqual({ id: 'A1', total: 5, tags: [] });
});

test("an answer that breaks a zod schema's refinement is an error", async () => {
  const { engine } = await node([{ text: '{"id": "B1", "total": 5}' }]);
  const stream = await engine.chat({ message: 'Order?', response_schema: Order });
  expect((await all(stream)).at(-1)).toMatchObject({ event: 'error', data: { code: 'invalid_output' } });
  await expect(stream.result()).rejects.toThrow('id: must start with A');
});

test('a zod schema that has been turned into JSON is refused, since it would let anything pass', async () => {
  const { engine, client } = await node([]);
  const refusal = { code: 'invalid_request', message: expect.stringContaining('z.toJSONSchema') };
  await expect(client.chat({ message: 'Hi', response_schema: Order }).result()).rejects.toMatchObject(refusal);
  const tools = [{ type: 'function', function: { name: 'order', parameters: Order } }];
  await expect(engine.chat({ message: 'Hi', tools })).rejects.toMatchObject(refusal);
});

test('what authenticate returns is the same caller to the engine as to the routes', async () => {
  const signedIn = { owner: 42, claims: { since: new Date(0) }, roles: [], expiresAt: new Date(Date.now() + 600_000) };
  const seen = [];
  const server = await createServer({
    env: { ...BASE_ENV, DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' },
    providers: (await scriptedModel()).providers,
    authenticate: () => signedIn,
    roles: { staff: { owners: ['42'], tools: ['calculator'] } },
    hooks: { beforeModelCall: ({ owner, claims, tools }) => void seen.push({ owner, claims, tools }) },
  });
  onTestFinished(() => server.close());
  await new Api(await server.listen()).chat();
  await (await server.engine.chat({ message: 'Hello' }, signedIn)).result();
  const caller = { owner: '42', claims: { since: '1970-01-01T00:00:00.000Z' }, tools: ['calculator'] };
  expect(seen).toEqual([caller, caller]);
  expect((await server.engine.runs.list(signedIn)).data).toHaveLength(2);
});

test.each(['ann', { user: 'ann' }])(
  'deleteOwner(%j) is refused, and leaves the default owner alone',
  async (options) => {
    const engine = await engineFor(await scriptedModel());
    await all(engine.chat({ model: 'chat/m', message: 'Hello' }));
    await expect(engine.deleteOwner(options)).rejects.toMatchObject({ status: 400 });
    expect((await engine.runs.list()).data).toHaveLength(1);
  },
);
