import { describe, expect, test } from 'vitest';
import { Roles } from '../../../src/policy/roles.ts';
import { as, bearing, JWT, KEYS, sign } from '../../helpers/credentials.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve } from '../../helpers/world.js';

const approve = (more) => ({ answers: [{ step_id: 'step-0', approve: true, ...more }] });
const STAFF = { staff: { owners: ['sue'] } };
const paysOnce = ({ text }) => (text.includes('tool_call_id') ? { text: 'ok' } : { calls: [call('pay', { n: 500 })] });

/** A server with the tool `pay`. `deploy` replaces it with one that has another config, on the same store. */
async function shop(fields, config, script = paysOnce) {
  const model = await scriptedModel(script);
  const { tool, calls } = spyTool('pay', fields);
  const env = { ...KEYS, ...JWT, DATABASE_URL: await lastingDatabase(), LEASE_MS: '2000' };
  const site = { model, calls, deploy };
  async function deploy(next = {}) {
    await site.api?.close();
    site.api = await serve(model, { tools: [tool], ...next, env: { ...env, ...next.env } });
    return Object.assign(site, { ann: as(site.api, 'ann'), sue: as(site.api, 'sue') });
  }
  return deploy(config);
}

const agents = { clerk: { tools: ['pay', 'calculator'] } };

/** Ways to take `pay` from a run of Ann's with the agent `clerk`, and the result that a call then gets. */
const TIGHTENED = [
  ["the owner's roles lose it", { agents, roles: { default: { tools: ['calculator'] } } }, 'unknown_tool'],
  ['the agent loses it', { agents: { clerk: { tools: ['calculator'] } } }, 'unknown_tool'],
  ['beforeToolCall denies it', { agents, hooks: { beforeToolCall: () => ({ deny: 'No more' }) } }, 'denied'],
];

describe.each(TIGHTENED)('once %s, a tool does not run', (_, tightened, code) => {
  test('in a run that was paused', async () => {
    const site = await shop({ approval: true }, { agents });
    const { run_id } = await site.ann.chat({ agent: 'clerk' });
    await site.deploy(tightened);
    const run = await site.ann.resume(run_id, approve());
    expect([resultsIn(run.steps)[0].code, run.content, site.calls]).toEqual([code, 'ok', []]);
  });

  test('again in a run that was recovered, nor in one that was queued behind it', async () => {
    const lastIsUser = ({ body }) => body.messages.at(-1).role === 'user';
    const script = (request) => (lastIsUser(request) ? { calls: [call('pay')] } : { text: 'ok' });
    const site = await shop({ repeatable: true, behave: never }, { agents }, script);
    const request = { agent: 'clerk', conversation_id: 'c', if_busy: 'queue' };
    const streams = [await site.ann.open(request), await site.ann.open(request)];
    await until(() => site.calls.length === 1);
    await site.deploy(tightened);
    for (const { runId } of streams)
      expect(resultsIn((await (await site.ann.follow(runId)).end()).steps)[0].code).toBe(code);
    expect(site.calls).toHaveLength(1);
  });
});

test('a withdrawn tool leaves the prompt with a notice, hosted or not, and the caller keeps its own', async () => {
  const hostedTools = { web: { anthropic: { type: 'web_search_20260318', name: 'web_search' } } };
  const script = [{ calls: [call('calculator', { expression: '1' })] }, { text: 'ok' }];
  const site = await shop({}, { hostedTools }, script);
  const tools = ['pay', 'web', 'calculator', { type: 'function', function: { name: 'mine' } }];
  const { run_id } = await site.ann.chat({ model: 'anthropic/m', tools, step_mode: true });
  await site.deploy({ hostedTools, roles: { default: { tools: ['calculator'] } } });
  const { steps } = await site.ann.resume(run_id);
  expect(visible(steps, 'notice')).toMatchObject([{ content: 'This run is no longer allowed to use pay, web.' }]);
  expect(site.model.requests.map(({ body }) => body.tools.map(({ name }) => name))).toEqual([
    ['web_search', 'calculator', 'mine', 'pay'],
    ['calculator', 'mine'],
  ]);
});

test.each([
  ['its agent is removed', 'clerk', {}, /"clerk" is no longer on this server/],
  ['the roles lose its agent', 'clerk', { agents, roles: { default: { agents: [] } } }, /allow the agent "clerk"/],
  ['the roles lose its model', undefined, { roles: { default: { models: [] } } }, /allow the model "chat\/m"/],
  ['only agents may run', undefined, { agents, env: { AGENTS_ONLY: 'true' } }, /only agents/],
])('a paused run fails once %s', async (_, agent, tightened, message) => {
  const site = await shop({ approval: true }, { agents });
  const { run_id } = await site.ann.chat({ agent });
  await site.deploy(tightened);
  expect(await site.ann.post(`/runs/${run_id}/resume`, { ...approve(), stream: false })).toMatchObject({
    status: 403,
    body: { error: { code: 'forbidden', message: expect.stringMatching(message) } },
  });
  expect([site.calls, site.model.requests.length]).toEqual([[], 1]);
});

describe('a call waits again', () => {
  test('where its approval now needs a role', async () => {
    const site = await shop({ approval: true });
    const { run_id } = await site.ann.chat();
    const { ann, sue } = await site.deploy({ roles: STAFF, toolPolicy: { pay: { approval: { role: 'staff' } } } });
    const again = await ann.resume(run_id, approve());
    expect([again.pending, again.steps[0].answered_by, site.calls]).toMatchObject([[{ role: 'staff' }], undefined, []]);
    expect((await ann.post(`/runs/${run_id}/resume`, approve())).status).toBe(403);
    expect((await sue.get('/runs?status=paused')).data).toMatchObject([{ id: run_id }]);
    expect([(await sue.resume(run_id, approve())).content, site.calls.length]).toEqual(['ok', 1]);
  });

  test("where an approver's edit needs another's approval", async () => {
    const approval = ({ args }) => (args.n > 1000 ? { role: 'staff' } : true);
    const { ann, sue, calls, model } = await shop({ approval }, { roles: STAFF });
    const { run_id } = await ann.chat();
    const again = await ann.resume(run_id, approve({ arguments: { n: 5000 } }));
    expect([again.pending, calls]).toMatchObject([[{ role: 'staff' }], []]);
    await sue.resume(run_id, approve());
    expect([calls[0].args, model.sent(1)]).toEqual([{ n: 5000 }, expect.stringContaining('changed the arguments')]);
  });

  test('once, where a hook now rewrites what was approved', async () => {
    const site = await shop({ approval: true });
    const { run_id } = await site.ann.chat();
    const { ann } = await site.deploy({ hooks: { beforeToolCall: ({ args }) => ({ args: { n: args.n / 2 } }) } });
    expect((await ann.resume(run_id, approve())).steps).toMatchObject([{ status: 'waiting', arguments: '{"n":250}' }]);
    await ann.resume(run_id, approve());
    expect(site.calls.map(({ args }) => args)).toEqual([{ n: 250 }]);
  });
});

test('a tool that has become hidden shows nothing more', async () => {
  const site = await shop({ approval: true, behave: () => 'SECRET' });
  const { run_id } = await site.ann.chat({ conversation_id: 'c' });
  const { ann } = await site.deploy({ toolPolicy: { pay: { visibility: 'name' } } });
  expect((await ann.post(`/runs/${run_id}/resume`, approve({ arguments: { n: 1 } }))).status).toBe(400);
  const { events } = await ann.resume(run_id, approve());
  const stored = [await ann.get(`/runs/${run_id}`), await ann.get('/conversations/c/messages')];
  expect(JSON.stringify([events, stored])).not.toContain('SECRET');
  expect(JSON.stringify(stored)).not.toContain('\\"n\\":500');
  expect(site.model.sent(1)).toContain('SECRET');
});

describe("an owner's roles", () => {
  const roles = (owners = []) => ({ default: { tools: ['slow'] }, paying: { owners, tools: ['pay'] } });
  const jo = async ({ api }, ...held) => bearing(api, await sign({ roles: held }));

  test('from the config are looked up again', async () => {
    const site = await shop({ approval: true }, { roles: roles(['ann']) });
    const { run_id } = await site.ann.chat();
    await site.deploy({ roles: roles() });
    await site.ann.resume(run_id, approve());
    expect(site.calls).toEqual([]);
  });

  test('from a token hold while someone else approves', async () => {
    const site = await shop({ approval: { role: 'staff' } }, { roles: { ...roles(), ...STAFF } });
    const { run_id } = await (await jo(site, 'paying')).chat();
    await site.sue.resume(run_id, approve());
    expect(site.calls).toHaveLength(1);
  });

  test("give way to those of the owner's newer token, even while other tools run", async () => {
    const mayEnd = gate();
    const pay = spyTool('pay', { approval: true });
    const tools = [pay.tool, spyTool('slow', { behave: () => mayEnd.opened }).tool];
    const site = await shop({}, { tools, roles: roles() }, [{ calls: [call('pay'), call('slow')] }, { text: 'ok' }]);
    const stream = await (await jo(site, 'paying')).open();
    await stream.untilStep(({ status }) => status === 'waiting');
    const resumed = (await jo(site)).resume(stream.runId, approve());
    await stream.untilStep(({ code }) => code === 'unknown_tool');
    mayEnd.open();
    expect([(await resumed).content, pay.calls]).toEqual(['ok', []]);
    expect((await (await jo(site, 'paying')).resume(stream.runId, approve())).content).toBe('ok');
  });

  test.each([
    ["a request's are in its claims", { origin: {}, claims: { org: { groups: 'a b' } } }, ['a', 'b', 'paying']],
    ["an API key's are the config's", { origin: {}, claims: {} }, ['paying']],
    ["the operator's own program has no limit", { claims: {} }, undefined],
  ])('where a run records none, %s', (_, run, expected) => {
    expect(new Roles(roles(['ann']), 'org.groups').ofRun({ owner: 'ann', ...run })).toEqual(expected);
  });
});
