import { describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../../client/index.ts';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { listing } from '../../helpers/mcp/handler.js';
import { browse, finish, PUBLIC_URL } from '../../helpers/mcp/oauth.js';
import { calling, endOf, keyOf, outcomesOf, signIn, signInWorld, use } from '../../helpers/mcp/sign-in-world.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { until } from '../../helpers/stream.js';
import { gate } from '../../helpers/tools.js';

const ANNS_TOOLS = ['crm__echo', 'crm__of_ann', 'crm__whoami', 'crm__write'];

const isConnected = async (api) => (await api.get('/connections')).data[0].connected;
const toolsOf = async (api) => (await api.get('/tools')).data.map(({ name }) => name);
const visit = async (api, { pending }, user) => finish(api, await browse(api, pending[0].url, user));

/** With a store that more nodes, and the test, can open. */
async function sharedWorld({ env, ...options } = {}) {
  const DATABASE_URL = await lastingDatabase();
  const world = await signInWorld({ ...options, env: { DATABASE_URL, ...env } });
  const opened = await openDatabase(DATABASE_URL, 'The test', { leaseMs: 10_000 });
  onTestFinished(() => closeDatabase(opened));
  return { ...world, sql: opened.database };
}

describe('a run', () => {
  test('needs no sign-in until the model asks for one, and then gets the tools of its owner', async () => {
    const { ann, auth, offered } = await signInWorld();
    expect((await ann.chat(calling())).stop_reason).toBe('stop');
    expect([offered(), auth.requests]).toEqual([['crm__sign_in'], []]);

    const paused = await ann.chat(calling('crm__sign_in', 'crm__of_ann'));
    expect(paused.pending).toMatchObject([
      { kind: 'sign_in', connection: 'crm', url: expect.stringContaining(`${PUBLIC_URL}/oauth/start?link=`) },
    ]);
    expect((await visit(ann, paused)).body).toEqual({ name: 'crm', connected: true, scope: 'read' });
    expect(outcomesOf(await endOf(ann, paused))).toEqual([expect.stringContaining('is signed in'), 'of_ann as ann']);
    expect(offered()).toEqual(ANNS_TOOLS);
  });

  test.each([
    ['a tool that is not listed yet', {}],
    ['a tool that is listed to all', { listsToAll: true }],
  ])('that calls %s waits, outlasts its node, and makes the call once', async (_, server) => {
    const { api, ann, mcp, node, offered } = await sharedWorld({ server });
    const paused = await ann.chat(calling('crm__whoami'));
    expect(paused.pending[0].kind).toBe('sign_in');
    await api.close();
    const [second, third] = [await node(), await node()];
    await finish(third.ann, await browse(second.api, paused.pending[0].url));
    expect(outcomesOf(await endOf(second.ann, paused))).toEqual(['whoami as ann']);
    expect([mcp.calls.length, offered()]).toEqual([1, ANNS_TOOLS]);
  });

  test('goes on after a sign-in that was begun by a request, and so do all that wait for it', async () => {
    const { ann, bob } = await signInWorld();
    const runs = [await ann.chat(calling('crm__whoami')), await ann.chat(calling('crm__of_ann'))];
    const bobs = await bob.chat(calling('crm__whoami'));
    await signIn(ann);
    for (const run of runs) expect(outcomesOf(await endOf(ann, run))).toEqual([expect.stringContaining('as ann')]);
    expect((await bob.get(`/runs/${bobs.run_id}`)).status).toBe('paused');
  });

  test('goes on if its owner signed in just before it paused', async () => {
    const slow = gate();
    const tools = [{ name: 'slow', description: 'Slow', parameters: { type: 'object' }, execute: () => slow.opened }];
    const { ann, model } = await signInWorld({ tools });
    model.script = [{ calls: ['crm__whoami', 'slow'].map((name) => ({ name, args: {} })) }, { text: 'Done.' }];
    const stream = await ann.open();
    await stream.untilStep(({ status }) => status === 'waiting');
    await signIn(ann);
    slow.open('over');
    await until(async () => (await ann.get(`/runs/${stream.runId}`)).status === 'done');
    expect(outcomesOf(await ann.get(`/runs/${stream.runId}`))).toEqual(['whoami as ann', 'over']);
  });

  test('has a link that still works when a sign-in would have expired', async () => {
    const clock = testClock();
    const { ann } = await signInWorld();
    const paused = await ann.chat(calling('crm__whoami'));
    clock.set(600 * MINUTE);
    await visit(ann, paused);
    expect(outcomesOf(await endOf(ann, paused))).toEqual(['whoami as ann']);
  });

  test('waits again if it is resumed with no sign-in, and goes on without the tool if its owner declines', async () => {
    const { ann, mcp } = await signInWorld();
    const { run_id, pending } = await ann.chat(calling('crm__whoami'));
    const answer = (approve) => ann.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve }] });
    expect((await answer(true)).pending[0].kind).toBe('sign_in');
    expect((await answer(false)).stop_reason).toBe('stop');
    expect([outcomesOf(await endOf(ann, { run_id })), mcp.calls]).toEqual([
      [expect.stringContaining('chose not to')],
      [],
    ]);
  });

  test('asks for a wider scope when a tool needs it, and keeps the one that it had', async () => {
    const { ann } = await signInWorld();
    await signIn(ann);
    const paused = await ann.chat(calling('crm__write'));
    expect((await visit(ann, paused)).body.scope).toBe('read write');
    expect(outcomesOf(await endOf(ann, paused))).toEqual(['write as ann']);
  });

  test('does not ask a second time where the server refuses a new sign-in', async () => {
    const { ann, auth } = await signInWorld({ server: { listsToAll: true } });
    const paused = await ann.chat(calling('crm__whoami'));
    auth.accessTokens.set = () => {};
    await visit(ann, paused);
    expect(outcomesOf(await endOf(ann, paused))).toEqual([expect.stringContaining('asking again would not help')]);
  });

  test('that cannot pause gets the link as a result, and the tool in its next request', async () => {
    const { ann, model } = await signInWorld({ agents: { helper: {} } });
    const messages = [{ role: 'user', content: calling('crm__whoami').message }];
    const told = async () => {
      await ann.post('/v1/chat/completions', { model: 'helper', messages });
      return model.requests.at(-1).body.messages.at(-1).content;
    };
    await finish(ann, await browse(ann, /https\S+/.exec(await told())[0]));
    expect(await told()).toBe('whoami as ann');
  });

  test("has the authorisation server's own address where browsers cannot reach Stepstream", async () => {
    const env = { PUBLIC_URL: '', SIGN_IN_REDIRECT_URL: 'https://app.example/back' };
    const { ann, auth } = await signInWorld({ env });
    const paused = await ann.chat(calling('crm__whoami'));
    expect(paused.pending[0].url).toContain(`${auth.url}/authorize?`);
    const back = await browse(ann, paused.pending[0].url);
    expect(back).toMatch(/^https:\/\/app\.example\/back\?code=/);
    await finish(ann, back);
    expect(outcomesOf(await endOf(ann, paused))).toEqual(['whoami as ann']);
  });
});

describe("an owner's tools", () => {
  test('are shown to nobody else', async () => {
    const { ann, bob, offered } = await signInWorld();
    await signIn(ann);
    expect([await toolsOf(ann), await toolsOf(bob)]).toEqual([expect.arrayContaining(['crm.of_ann']), ['crm.sign_in']]);
    await signIn(bob, 'bob');
    expect(await use(bob, 'crm__whoami', 'crm.of_ann')).toEqual([
      'whoami as bob',
      expect.stringContaining('no tool named'),
    ]);
    expect(offered()).toEqual(['crm__echo', 'crm__of_bob', 'crm__whoami', 'crm__write']);
    expect((await bob.post('/chat', { message: '[]', tools: ['crm.of_ann'] })).body.error.code).toBe('unknown_tool');
  });

  test('change with the account, on every node', async () => {
    const { ann, node } = await sharedWorld();
    const other = await node();
    await signIn(ann);
    expect(await use(other.ann, 'crm__of_ann')).toEqual(['of_ann as ann']);
    await signIn(ann, 'work');
    expect((await toolsOf(other.ann)).filter((name) => name.includes('of_'))).toEqual(['crm.of_work']);
  });

  test('stay on offer on a new node while the server is down', async () => {
    const { ann, mcp, node, offered } = await sharedWorld();
    await signIn(ann);
    await use(ann);
    await mcp.close();
    expect(await use((await node()).ann, 'crm__whoami')).toEqual([expect.stringContaining('cannot be reached')]);
    expect(offered()).toEqual(ANNS_TOOLS);
  });

  test('are listed again after five minutes', async () => {
    const clock = testClock();
    const { ann, mcp } = await signInWorld();
    await signIn(ann);
    await toolsOf(ann);
    mcp.more.push(listing('added'));
    expect(await toolsOf(ann)).not.toContain('crm.added');
    clock.set(6 * MINUTE);
    await expect.poll(() => toolsOf(ann)).toContain('crm.added');
  });

  test('can be deferred, and are found only by their owner', async () => {
    const { ann, bob, offered } = await signInWorld({ toolPolicy: { 'crm.*': { deferred: true } } });
    const find = (query) => ['find_tools', { query }];
    const run = (name) => ['use_tool', { name, arguments: {} }];
    const paused = await ann.chat(calling(find('crm'), run('crm.sign_in'), find('ann'), run('crm.of_ann')));
    await visit(ann, paused);
    const [before, , after, result] = outcomesOf(await endOf(ann, paused));
    expect([before, after, result]).toEqual([
      expect.stringContaining('crm.sign_in'),
      expect.stringContaining('crm.of_ann'),
      'of_ann as ann',
    ]);
    expect([offered(0), offered()]).toEqual(Array(2).fill(['find_tools', 'use_tool']));
    await signIn(bob, 'bob');
    expect((await use(bob, find('of_ann')))[0]).not.toContain('crm.of_ann');
  });

  test('are deferred in the same run, if they are too many for the prompt', async () => {
    const { ann, offered } = await signInWorld({
      server: { more: Array.from({ length: 600 }, (_, n) => listing(`t${n}`)) },
    });
    const paused = await ann.chat(calling('crm__t7'));
    await visit(ann, paused);
    expect([outcomesOf(await endOf(ann, paused)), offered()]).toEqual([['t7 as ann'], ['find_tools', 'use_tool']]);
  });

  test('are held to roles and agents, which may name them before anyone has signed in', async () => {
    const { ann, bob, offered } = await signInWorld({
      roles: { sales: { owners: ['ann'], tools: ['crm.whoami', 'crm.echo', 'crm.of_cat'] } },
      agents: { helper: { tools: ['crm.whoami', 'crm.write', 'crm.of_cat'] } },
    });
    expect([(await bob.get('/connections')).data, (await bob.post('/connections/crm')).status]).toEqual([[], 404]);
    expect(await use(bob, 'crm__whoami')).toEqual([expect.stringContaining('no tool named')]);
    const paused = await ann.chat({ ...calling('crm__write', 'crm__sign_in'), agent: 'helper' });
    await visit(ann, paused);
    expect(outcomesOf(await endOf(ann, paused))[0]).toContain('no tool named');
    expect(offered()).toEqual(['crm__whoami']);
    expect(outcomesOf(await ann.chat({ ...calling('crm__whoami'), agent: 'helper' }))).toEqual(['whoami as ann']);
  });

  test('are held to their policy in a call that was made before they were listed', async () => {
    const { ann, mcp } = await signInWorld({ toolPolicy: { 'crm.*': { approval: true, visibility: 'name' } } });
    const paused = await ann.chat(calling(['crm__whoami', { note: 'private' }]));
    await visit(ann, paused);
    const { pending, steps } = await endOf(ann, paused);
    expect([pending[0].kind, mcp.calls]).toEqual(['approval', []]);
    expect(JSON.stringify([paused.steps, steps])).not.toContain('private');
    await ann.resume(paused.run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
    expect(mcp.calls).toEqual([{ name: 'whoami', user: 'ann' }]);
  });

  test.each([
    ['by the stand-in', 'crm.sign_in', {}],
    ['though the list for all lacks them', 'crm.of_ann', { listsToAll: true }],
  ])('can be selected %s', async (_, name, server) => {
    const { ann } = await signInWorld({ server });
    const request = { ...calling('crm__of_ann'), tools: [name] };
    const paused = await ann.chat(request);
    await visit(ann, paused);
    expect([await endOf(ann, paused), await ann.chat(request)].flatMap(outcomesOf)).toEqual(
      Array(2).fill('of_ann as ann'),
    );
  });

  test('that tool_choice names force the sign-in', async () => {
    const { ann, model } = await signInWorld();
    await ann.chat({ ...calling(), tool_choice: { name: 'crm.whoami' } });
    expect(model.requests[0].body.tool_choice.function.name).toBe('crm__sign_in');
  });
});

describe('a sign-in', () => {
  async function begun(options) {
    const world = await signInWorld(options);
    const { url } = (await world.ann.post('/connections/crm')).body;
    return { ...world, back: await browse(world.api, url, 'bob') };
  }

  test("that Ann begins and Bob's browser finishes counts for neither", async () => {
    const { api, ann, bob, auth, back } = await begun();
    expect((await api.request('GET', back.replace(PUBLIC_URL, ''))).body).toContain('Finishing');
    expect((await finish(api, back)).status).toBe(401);
    expect((await finish(bob, back)).body.error.code).toBe('forbidden');
    expect((await finish(ann, back)).status).toBe(400);
    expect([await isConnected(ann), await isConnected(bob), auth.sent('/token')]).toEqual([false, false, []]);
  });

  test('cannot be finished by its owner without the code of the browser that signed in', async () => {
    const { api, ann, back } = await begun();
    await api.request('GET', back.replace(PUBLIC_URL, ''));
    expect((await finish(ann, back.replace(/code=[^&]*&/, ''))).status).toBe(403);
    expect(await isConnected(ann)).toBe(false);
  });

  test('counts once, even when it is finished twice at once', async () => {
    const { ann, auth, back } = await begun();
    const replies = await Promise.all([finish(ann, back), finish(ann, back)]);
    expect([replies.map(({ status }) => status).sort(), auth.sent('/token').length]).toEqual([[200, 400], 1]);
  });

  test('does not count with an altered state, or after 15 minutes', async () => {
    const clock = testClock();
    const { ann, back } = await begun();
    expect((await finish(ann, `${back}x`)).body.error.message).toContain('unknown, used or expired');
    clock.set(16 * MINUTE);
    expect([(await finish(ann, back)).status, await isConnected(ann)]).toEqual([400, false]);
  });

  test.each([
    ['has credentials', undefined],
    ['needs none', { env: { API_KEYS: '' } }],
  ])('is finished by the visit itself, if that %s', async (_, options) => {
    const { ann, back } = await begun(options);
    expect((await ann.request('GET', back.replace(PUBLIC_URL, ''))).body).toContain('You are signed in to crm.');
    expect(await isConnected(ann)).toBe(true);
  });

  test('that the user turns down says so, as text', async () => {
    const { ann, back } = await begun();
    const denied = back.replace(PUBLIC_URL, '').replace(/code=[^&]*/, 'error=access_denied&error_description=<b>No');
    expect(await ann.request('GET', denied)).toMatchObject({
      status: 403,
      body: expect.stringContaining('not granted (access_denied: &#60;b&#62;No)'),
    });
  });

  test('works through the typed client, and so does signing out', async () => {
    const { api, auth } = await signInWorld();
    const { connections } = createClient({ baseUrl: api.url, apiKey: keyOf('ann') });
    const { url } = await connections.begin('crm');
    expect(await connections.finish(new URL(await browse(api, url)))).toMatchObject({ connected: true });
    await connections.delete('crm');
    expect([await connections.list(), auth.refreshTokens.size]).toEqual([[{ name: 'crm', connected: false }], 0]);
    await expect(connections.begin('cmr')).rejects.toMatchObject({ code: 'not_found' });
  });
});

describe('tokens', () => {
  test.each([
    ['has expired', (_, clock) => clock.set(61 * MINUTE)],
    ['is refused', (auth) => auth.accessTokens.clear()],
  ])('are refreshed once for six calls on two nodes, when the token %s', async (_, spoil) => {
    const clock = testClock();
    const { ann, auth, model, node } = await sharedWorld();
    const nodes = [ann, (await node()).ann];
    await signIn(ann);
    for (const api of nodes) await use(api, 'crm__whoami');
    const asked = model.requests.length;
    auth.beforeToken = () => until(() => model.requests.length >= asked + 6);
    spoil(auth, clock);
    const results = await Promise.all([...nodes, ...nodes, ...nodes].map((api) => use(api, 'crm__whoami')));
    expect([results.flat(), auth.refreshes()]).toEqual([Array(6).fill('whoami as ann'), 1]);
  });

  test('are refreshed by another node when the one that began has died', async () => {
    const { ann, auth, sql } = await sharedWorld();
    await signIn(ann);
    await use(ann);
    auth.accessTokens.clear();
    await sql.run('UPDATE connections SET held_until = now_ms() + 300');
    expect(await use(ann, 'crm__whoami')).toEqual(['whoami as ann']);
  });

  test('of a refresh are stored even if the node is stopping', async () => {
    const { api, ann, auth, node } = await sharedWorld();
    await signIn(ann);
    await use(ann);
    const answer = gate();
    auth.beforeToken = () => answer.opened;
    auth.accessTokens.clear();
    await ann.cancel((await Promise.all([ann.open(calling('crm__whoami')), until(auth.refreshes)]))[0].runId);
    const closed = api.close();
    setTimeout(answer.open, 200);
    await closed;
    expect([await use((await node()).ann, 'crm__whoami'), auth.refreshes()]).toEqual([['whoami as ann'], 1]);
  });

  test('that cannot be refreshed lead to a new sign-in, and their failure does not clear that', async () => {
    const { ann, auth } = await signInWorld();
    await signIn(ann);
    await use(ann);
    const revoke = () => [auth.accessTokens, auth.refreshTokens].map((tokens) => tokens.clear());
    revoke();
    const paused = await ann.chat(calling('crm__whoami'));
    expect((await ann.get('/connections')).data).toMatchObject([
      { connected: false, problem: expect.stringContaining('revoked') },
    ]);
    await visit(ann, paused);
    await endOf(ann, paused);

    revoke();
    auth.beforeToken = ({ grant_type }) => grant_type === 'refresh_token' && signIn(ann);
    expect([await use(ann, 'crm__whoami'), await isConnected(ann)]).toEqual([['whoami as ann'], true]);
  });

  test('outlast an authorisation server that is down', async () => {
    const { ann, auth } = await signInWorld();
    await signIn(ann);
    await use(ann);
    auth.accessTokens.clear();
    const working = auth.routes['/token'];
    auth.routes['/token'] = (_, response) => response.writeHead(503).end();
    expect(await use(ann, 'crm__whoami')).toEqual([expect.stringMatching(/server of "crm" failed: .* HTTP 503/)]);
    auth.routes['/token'] = working;
    expect(await use(ann, 'crm__whoami')).toEqual(['whoami as ann']);
  });

  test('are in no table and no result, and go with their owner', async () => {
    const { ann, bob, auth, sql } = await sharedWorld();
    await Promise.all([signIn(ann), signIn(bob, 'bob')]);
    await ann.post('/connections/crm');
    expect(await use(ann, 'crm__echo')).toEqual(['You sent Bearer [redacted]']);
    const rows = (...tables) => Promise.all(tables.map((table) => sql.all(`SELECT * FROM ${table}`)));
    const stored = JSON.stringify(await rows('connections', 'sign_ins', 'log'));
    expect(auth.secrets.length).toBeGreaterThan(5);
    expect([...auth.secrets, 'of_bob'].filter((secret) => stored.includes(secret))).toEqual([]);

    await ann.chat(calling('crm__write'));
    await ann.request('DELETE', '/owner');
    expect(await rows('connections', 'sign_ins', 'sign_in_waits')).toMatchObject([[{ owner: '"bob"' }], [], []]);
    expect([await toolsOf(ann), await use(bob, 'crm__whoami')]).toEqual([['crm.sign_in'], ['whoami as bob']]);
  });

  test("do not open in another owner's row", async () => {
    const { ann, bob, sql } = await sharedWorld();
    await Promise.all([signIn(ann), signIn(bob, 'bob')]);
    await sql.run(`UPDATE connections SET tokens = (SELECT tokens FROM connections WHERE owner = '"ann"')`);
    expect([await isConnected(ann), await isConnected(bob)]).toEqual([true, false]);
  });

  test('are of no use after a sign-out, on any node', async () => {
    const { ann, node } = await sharedWorld();
    const other = (await node()).ann;
    await signIn(ann);
    await use(other, 'crm__whoami');
    await ann.request('DELETE', '/connections/crm');
    expect((await other.chat(calling('crm__whoami'))).pending[0].kind).toBe('sign_in');
  });

  test('under another ENCRYPTION_KEY are named as the cause, kept, and replaced by a sign-in', async () => {
    const { api, ann, bob, node } = await sharedWorld();
    await Promise.all([signIn(ann), signIn(bob, 'bob')]);
    await api.close();
    const changed = await node({ ENCRYPTION_KEY: 'n'.repeat(32) });
    expect((await changed.ann.get('/connections')).data[0].problem).toContain('ENCRYPTION_KEY');
    const paused = await changed.ann.chat(calling('crm__whoami'));
    await visit(changed.ann, paused);
    expect(outcomesOf(await endOf(changed.ann, paused))).toEqual(['whoami as ann']);
    expect(await use((await node()).bob, 'crm__whoami')).toEqual(['whoami as bob']);
  });
});
