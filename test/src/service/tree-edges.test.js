import { describe, expect, test } from 'vitest';
import { toolResult } from '../../../app/index.ts';
import { createClient } from '../../../client/index.ts';
import { CANCEL, replyPosting } from '../../../src/store/inbox-store.ts';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { browse, finish } from '../../helpers/mcp/oauth.js';
import { API_KEYS, as, signInWorld } from '../../helpers/mcp/sign-in-world.js';
import { lastingDatabase, storeOfAnotherNode } from '../../helpers/other-node.js';
import { WHERE } from '../../helpers/questions.js';
import { startReceiver } from '../../helpers/receiver.js';
import { clientOf, locate, outputFor } from '../../helpers/responses.js';
import { until, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { childrenOf } from '../../helpers/trees.js';
import { world } from '../../helpers/world.js';

const ask = (agent) => call(`agents__${agent}`, { task: 'Go' });
const to = (agent) => call(`handoff__${agent}`);
const LOCATE = { type: 'function', function: { name: 'locate' } };
const usage = { prompt: 90, completion: 10 };

/** Each agent makes its `calls` once, and then answers with its name and all the results. It may reach whom it calls. */
function cast(plans) {
  const named = (calls, kind) => calls.flatMap(({ name }) => name.split(`${kind}__`)[1] ?? []);
  const agents = Object.entries(plans).map(([name, { calls = [], ...agent }]) => [
    name,
    { system: name, delegates: named(calls, 'agents'), handoffs: named(calls, 'handoff'), ...agent },
  ]);
  function script({ body: { messages } }) {
    const [agent] = messages[0].content.match(/\w+/);
    const { calls } = plans[agent];
    if (calls && !messages.some(({ content }) => content === `${agent} calls`))
      return { text: `${agent} calls`, calls, usage };
    const results = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
    return { text: `${agent}(${results.join(', ')})`, usage };
  }
  return { agents: Object.fromEntries(agents), script };
}

function play(plans, config) {
  const { agents, script } = cast(plans);
  return world(script, {
    tools: [spyTool('book', { approval: true, behave: () => 'booked' }).tool],
    agents,
    ...config,
  });
}

/** A leaf that makes these calls, two below the root. */
const above = (...calls) => ({ lead: { calls: [ask('mid')] }, mid: { calls: [ask('leaf')] }, leaf: { calls } });
const LEAD = { agent: 'lead' };
const approve = ({ pending }) => ({ answers: pending.map(({ step_id }) => ({ step_id, approve: true })) });

async function endOf(api, id) {
  await until(async () => !/running|paused/.test((await api.get(`/runs/${id}`)).status));
  return api.get(`/runs/${id}`);
}

describe('with handoffs', () => {
  test('one waits for the child beside it, and its target has delegates of its own', async () => {
    const { api, model } = await play({
      lead: { calls: [to('next'), ask('first')] },
      next: { calls: [ask('second'), ask('first')], delegates: ['second'] },
      first: { calls: [call('book')] },
      second: {},
    });
    const paused = await api.chat(LEAD);
    expect(paused.agent).toBe('lead');
    const done = await api.resume(paused.run_id, approve(paused));
    expect(done.content).toMatch(/^next\(.*now with.*first\(booked\), second\(\), .*There is no tool/);
    expect(done.usage.total_tokens).toBe(model.requests.length * 100);
  });

  test("the target's budget counts from the handoff, whatever children spent before it", async () => {
    const { api } = await play({
      lead: { calls: [ask('leaf'), to('next')] },
      leaf: {},
      next: { calls: [call('calculator', { expression: '1' })], max_total_tokens: 150 },
    });
    expect(await api.chat(LEAD)).toMatchObject({ agent: 'next', content: expect.stringContaining('next(') });
  });

  test('a child may hand off, and takes no steps though its new agent would', async () => {
    const { api } = await play({ ...above(to('next')), next: { calls: [call('locate')], step_mode: true } });
    const { run_id, pending } = await api.chat({ ...LEAD, tools: [LOCATE] });
    expect(pending).toMatchObject([{ kind: 'client_tool', agent: 'next' }]);
    const done = await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, result: 'Tartu' }] });
    expect(done).toMatchObject({ agent: 'lead', content: expect.stringMatching(/^lead\(mid\(next\(.*Tartu/) });
  });
});

test.each([
  ['handoff.next', to('next')],
  ['agents.next', ask('next')],
])("a server's tool named %s stops start-up", async (name, made) => {
  const started = play({ lead: { calls: [made] }, next: {} }, { tools: [spyTool(name).tool] });
  await expect(started).rejects.toThrow(`a tool has the name "${name}" already`);
});

describe('from two levels down', () => {
  test('a callback cannot be answered by a resume', async () => {
    const { tool, tokens } = deferringTool();
    const { api } = await play(above(call('render')), { tools: [tool] });
    const { run_id, pending } = await api.chat(LEAD);
    const forged = await api.post(`/runs/${run_id}/resume`, { answers: [{ step_id: pending[0].step_id, result: 1 }] });
    expect(forged.status).toBeGreaterThanOrEqual(400);
    await callBack(api, tokens[0]);
    expect((await endOf(api, run_id)).content).toBe('lead(mid(leaf(Rendered)))');
  });

  test('a file that an approved call has made reaches a receiver once', async () => {
    const receiver = await startReceiver();
    const behave = () => toolResult({ content: 'ok', files: [{ name: 'a.txt', data: 'quince' }] });
    const tools = [spyTool('book', { approval: true, behave }).tool];
    const { api } = await play(above(call('book')), { tools, webhooks: [receiver.config] });
    const paused = await api.chat(LEAD);
    await api.resume(paused.run_id, approve(paused));
    const ended = (await receiver.events(2)).find(({ type }) => type === 'run.ended');
    expect(ended.data.files).toMatchObject([{ name: 'a.txt' }]);
  });

  test('a tool that stays open asks twice, and takes a third question back', async () => {
    const withdrawn = new AbortController();
    const behave = async (_, { ask }) => [await ask(WHERE), await ask(WHERE), await ask(WHERE, withdrawn.signal)];
    const { api } = await play(above(call('book')), { tools: [spyTool('book', { behave }).tool] });
    let paused = await api.chat(LEAD);
    for (const city of ['Oslo', 'Riga']) {
      const [{ step_id, question }] = paused.pending;
      paused = await api.resume(paused.run_id, { answers: [{ step_id, question, result: { city } }] });
    }
    withdrawn.abort();
    expect((await endOf(api, paused.run_id)).content).toMatch(/Oslo.*Riga.*cancel/);
  });

  test.each(['render', 'book', 'locate'])('a wait of %s expires, and the tree goes on', async (name) => {
    const clock = testClock();
    const tools = [deferringTool({ timeoutMs: MINUTE }).tool, spyTool('book', { approval: true }).tool];
    const { api } = await play(above(call(name)), { tools, env: { WAIT_TIMEOUT_MS: String(MINUTE) } });
    const { run_id } = await api.chat({ ...LEAD, tools: ['*', LOCATE] });
    clock.advance(2 * MINUTE);
    expect((await endOf(api, run_id)).content).toMatch(/^lead\(mid\(leaf\(.*in time/);
  });

  test('a sign-in is asked for at the root', async () => {
    const { agents, script } = cast(above(call('crm__whoami')));
    const { ann, model } = await signInWorld({ agents });
    model.script = script;
    const { run_id, pending } = await ann.chat(LEAD);
    await finish(ann, await browse(ann, pending[0].url));
    expect((await endOf(ann, run_id)).content).toBe('lead(mid(leaf(whoami as ann)))');
  });

  test("another's role approves at the root, and cannot read the children", async () => {
    const tools = [spyTool('book', { approval: { role: 'boss' }, behave: () => 'booked' }).tool];
    const roles = { boss: { owners: ['bob'] }, default: {} };
    const { api } = await play(above(call('book')), { tools, roles, env: { API_KEYS } });
    const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
    const paused = await ann.chat(LEAD);
    expect((await bob.request('GET', `/runs/${paused.pending[0].run_id}`)).status).toBe(404);
    await bob.resume(paused.run_id, approve(paused));
    expect((await endOf(ann, paused.run_id)).content).toBe('lead(mid(leaf(booked)))');
  });

  test('the typed client runs a client tool', async () => {
    const { api } = await play(above(call('locate')));
    const run = createClient({ baseUrl: api.url }).chat(
      { ...LEAD, message: 'Hi', tools: [LOCATE] },
      { tools: { locate: () => 'Tartu' } },
    );
    expect((await run.result()).content).toBe('lead(mid(leaf(Tartu)))');
  });

  test.each(['mid', 'leaf'])('no result is shown where the call of %s is hidden', async (agent) => {
    const { api } = await play(above(call('book')), { toolPolicy: { [`agents.${agent}`]: { visibility: 'name' } } });
    const paused = await api.chat(LEAD);
    const { steps } = await api.resume(paused.run_id, approve(paused));
    expect(visible(steps, 'tool_result')[0]).toMatchObject({ name: 'book', content: '', hidden: true });
    expect((await api.request('GET', `/runs/${paused.pending[0].run_id}`)).status).toBe(404);
  });

  test('cancelling a child that waits lets the root go on', async () => {
    const { api } = await play(above(call('book')));
    const { run_id } = await api.chat(LEAD);
    const [mid] = await childrenOf(api, run_id);
    await api.cancel(mid.run_id);
    expect((await endOf(api, run_id)).content).toMatch(/^lead\(.*cancelled/);
    expect(await childrenOf(api, mid.run_id)).toMatchObject([{ status: 'cancelled' }]);
  });

  test.each(['before', 'after'])('a cancel that is read %s an approval keeps its tool from running', async (when) => {
    const [{ url, store }, book] = [await storeOfAnotherNode(), spyTool('book', { approval: true })];
    const plans = { lead: { calls: [ask('leaf')] }, leaf: { calls: [call('book')] } };
    const { api } = await play(plans, { tools: [book.tool], env: { DATABASE_URL: url, LEASE_MS: '1500' } });
    const { run_id: id, steps } = await api.chat({ ...LEAD, conversation_id: 'c' });
    const approval = replyPosting({ step: steps.at(-1).index }, { type: 'approved' });
    await store.inbox.post({ id, owner: 'local' }, when === 'before' ? [CANCEL, approval] : [approval, CANCEL]);
    expect((await endOf(api, id)).status).toBe('cancelled');
    expect(book.calls).toEqual([]);
  });

  test('an undo stops the children, and the call is made afresh', async () => {
    const { api } = await play(above(call('book')));
    const { run_id } = await api.chat(LEAD);
    const undone = await api.post(`/runs/${run_id}/undo`, {});
    expect(undone.status).toBe(200);
    expect(await childrenOf(api, run_id)).toMatchObject([{ status: 'cancelled' }]);
    expect((await api.resume(run_id, approve(await api.resume(run_id)))).content).toBe('lead(mid(leaf(booked)))');
  });

  test('an approval is taken while a sibling works, and a message steers the root meanwhile', async () => {
    const [slow, book] = [gate(), spyTool('book', { approval: true })];
    const { api, model } = await play(
      { ...above(call('book')), lead: { calls: [ask('mid'), ask('other')] }, other: { calls: [call('slow')] } },
      { tools: [book.tool, spyTool('slow', { behave: () => slow.opened }).tool] },
    );
    const stream = await api.open({ ...LEAD, conversation_id: 'c' });
    const { id } = await stream.untilStep(({ status }) => status === 'waiting');
    await api.open({ conversation_id: 'c', if_busy: 'steer', message: 'Hurry' });
    await api.stream(`/runs/${stream.runId}/resume`, { answers: [{ step_id: id, approve: true }] });
    await until(() => book.calls.length === 1);
    slow.open('over');
    expect((await stream.end()).stop_reason).toBe('stop');
    expect(model.sent(-1)).toContain('Hurry');
  });
});

describe('clients of other protocols', () => {
  test("OpenAI's run a grandchild's client tool, in the same run", async () => {
    const { api } = await play(above(call('locate')));
    const client = clientOf(api);
    const messages = [{ role: 'user', content: 'Hi' }];
    const next = () => client.chat.completions.stream({ model: 'lead', messages, tools: [LOCATE] }).finalMessage();
    const asked = await next();
    messages.push(asked, { role: 'tool', tool_call_id: asked.tool_calls[0].id, content: 'Tartu' });
    expect((await next()).content).toBe('lead(mid(leaf(Tartu)))');

    const request = { model: 'lead', tools: [locate] };
    const { id, output } = await client.responses.stream({ ...request, input: 'Hi' }).finalResponse();
    const input = [outputFor(output.at(-1))];
    const answered = await client.responses.stream({ ...request, previous_response_id: id, input }).finalResponse();
    expect(answered.output_text).toMatch(/^lead\(mid\(leaf\(/);
    expect((await api.get('/runs')).data).toHaveLength(2);
  });
});

describe('limits and deletes', () => {
  test('a tree finishes where the node and the owner may have one run, and is charged once', async () => {
    const env = {
      MAX_RUNS_PER_NODE: '1',
      MAX_RUNS_PER_OWNER: '1',
      DAILY_TOKENS_PER_OWNER: '5000',
      RATE_LIMIT_PER_MINUTE: '1',
    };
    const { api, model } = await play(
      { ...above(), leaf: {}, lead: { calls: [ask('mid'), ask('mid'), ask('mid')] } },
      { env },
    );
    const done = await api.chat(LEAD);
    expect([done.usage.total_tokens, model.requests.length]).toEqual([1100, 11]);
    expect(await api.get('/usage')).toMatchObject({ tokens_used: 1100, tokens_reserved: 0, active_runs: 0 });
    expect(await api.get('/metrics')).toMatch(/type="prompt"} 990/);
    expect(await api.get('/metrics')).toContain('tool="agents.mid"');
  });

  test.each(['run', 'conversation'])('deleting the %s of a tree at work leaves no row', async (what) => {
    const DATABASE_URL = await lastingDatabase();
    const slow = spyTool('slow', { behave: never });
    const { api } = await play(above(call('slow')), { tools: [slow.tool], env: { DATABASE_URL } });
    const { runId } = await api.open({ ...LEAD, conversation_id: 'c' });
    await until(() => slow.calls.length === 1);
    expect((await api.request('DELETE', what === 'run' ? `/runs/${runId}` : '/conversations/c')).status).toBe(204);
    expect(slow.calls[0].context.signal.aborted).toBe(true);
    const opened = await openDatabase(DATABASE_URL, 'The test', { leaseMs: 10_000 });
    for (const table of ['runs', 'log', 'inbox'])
      expect(await opened.database.all(`SELECT 1 FROM ${table}`)).toEqual([]);
    await closeDatabase(opened);
  });
});
