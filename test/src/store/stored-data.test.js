import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { MIGRATIONS } from '../../../src/store/migrations.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { docx, png } from '../../helpers/documents.js';
import { asking, byId, picture } from '../../helpers/files.js';
import { resultsIn, stepsAfter } from '../../helpers/stream.js';
import { call, never, spyTool } from '../../helpers/tools.js';
import { folder, scriptedModel, serve } from '../../helpers/world.js';

// test/stores holds a database from each stored format, with what its release answered. None is ever changed.
// To add one: KEEP_STORE=NAME npx vitest run stored-data
const STORES = fileURLToPath(new URL('../../stores', import.meta.url));
const FOR_EVER = { RUN_RETENTION_MS: '0', WAIT_TIMEOUT_MS: String(36_500 * 86_400_000) };

const configFor = (file, render = deferringTool()) => ({
  tools: [
    spyTool('gated', { approval: true }).tool,
    spyTool('stuck', { behave: never }).tool,
    spyTool('secret', { visibility: 'name' }).tool,
    spyTool('far', { deferred: true }).tool,
    render.tool,
  ],
  agents: {
    desk: { handoffs: ['lead'], hooks: { afterModelCall: () => ({ text: 'Checked' }) } },
    lead: { delegates: ['aide'] },
    aide: {},
  },
  env: { ...FOR_EVER, DATABASE_URL: `sqlite:${file}` },
});

async function writeStore(file) {
  const model = await scriptedModel([]);
  const render = deferringTool();
  const api = await serve(model, configFor(file, render));
  const play = (...turns) => {
    model.script = () => turns.shift() ?? { text: 'ok' };
  };
  play(
    { text: 'Lost', end: 'eof' },
    { thinking: 'Hm', calls: [call('calculator', { expression: '2+2' }), call('secret')] },
  );
  const first = await api.chat({
    conversation_id: 'c',
    model: 'anthropic/m',
    message: 'With \u0000',
    metadata: { a: 1 },
  });
  const edit = await api.chat({ conversation_id: 'c', message: 'Edited', parent_message_id: 'root' });
  await api.request('PUT', `/runs/${first.run_id}/feedback`, { score: -1, comment: 'Why \u0000' });
  await api.request('PATCH', '/conversations/c', { settings: { system: 'Be brief' } });
  play({ status: 401 });
  const failed = await api.chat({}, 'error');
  play({ calls: [call('current_time')] }, { calls: [call('gated')] });
  const paused = await api.chat({ step_mode: true });
  await api.post(`/runs/${paused.run_id}/undo`);
  const { pending } = await api.resume(paused.run_id, { message: 'Again' });
  play(
    { status: 401 },
    { calls: [call('current_time')], usage: { prompt: 900, completion: 1 } },
    { text: 'A summary' },
    { text: 'Wrong' },
    { text: '7' },
  );
  const messages = [
    { role: 'user', content: 'Old' },
    { role: 'assistant', content: 'Yes' },
    { role: 'user', content: 'New' },
  ];
  const hard = await api.chat({
    conversation_id: 'hard',
    messages,
    fallback_models: ['responses/m'],
    compact_at_tokens: 800,
    response_schema: { type: 'integer' },
  });
  play();
  const upload = (await api.post('/files?name=a.docx', docx(['In a document']))).body;
  const attached = await api.chat({ conversation_id: 'files', messages: asking(picture(png()), byId(upload.id)) });
  play(
    { text: 'Unchecked', calls: [call('handoff__lead')] },
    { calls: [call('use_tool', { name: 'far', arguments: {} })] },
    { calls: [call('agents__aide', { task: 'Help' })] },
    { calls: [call('gated'), call('render')] },
  );
  const root = await api.chat({ agent: 'desk' });
  const approval = root.pending.find(({ kind }) => kind === 'approval');
  const tree = { id: root.run_id, child: approval.run_id, step: approval.step_id, token: render.tokens[0] };
  play({ calls: [call('stuck')] });
  const cut = await api.open();
  await cut.untilStep((step) => step.status === 'done');

  const paths = ['/conversations', '/conversations/c/messages', `/conversations/c/messages?leaf=${first.message_id}`];
  paths.push(...[first, edit, failed, paused, hard, attached, root].map(({ run_id }) => `/runs/${run_id}`));
  paths.push('/files', '/conversations/files/messages', `/runs/${tree.child}`);
  paths.push('/admin/runs?feedback=-1', `/admin/runs/${first.run_id}/model-calls/1`);
  // Of runs that do not go on by themselves when the store is opened.
  paths.push(...['model=anthropic/m', 'agent=lead'].map((filter) => `/admin/usage?group_by=owner,day&${filter}`));
  const replies = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await api.get(path)])));
  await api.close();
  const waiting = { id: paused.run_id, step: pending[0].step_id };
  return { replies, events: first.events, paused: waiting, cut: cut.runId, tree };
}

async function expectWhole(original, { replies, events, paused, cut, tree }) {
  const file = join(folder(), 'db');
  copyFileSync(original, file);
  const model = await scriptedModel([{ text: 'Later' }]);
  const api = await serve(model, configFor(file));
  for (const [path, reply] of Object.entries(replies)) expect(await api.get(path)).toMatchObject(reply);
  expect((await api.get('/conversations?q=edited+wit')).data).toMatchObject([{ id: 'c' }]);
  const exported = (await api.get('/owner/export')).trim().split('\n').map(JSON.parse);
  const runIds = Object.values(replies).flatMap(({ run_id }) => run_id ?? []);
  expect(exported.map(({ type, data }) => data.id ?? type)).toEqual(expect.arrayContaining([...runIds, 'c', 'end']));
  await expect.poll(async () => (await api.get('/admin/runs')).backfilling).toBeUndefined();
  const failures = Object.values(replies).filter(({ status }) => status === 'failed');
  expect((await api.get('/admin/runs?status=failed')).data).toMatchObject(failures.map(({ id }) => ({ id })));
  for (let had = 1; had < events.length; had++) {
    const rest = await (await api.follow(events.at(-1).data.run_id, events[had - 1].lastId)).end();
    expect(stepsAfter([...events.slice(0, had), ...rest.events])).toMatchObject(stepsAfter(events));
    expect(rest.events.at(-1).id).toBe(events.at(-1).id);
  }
  expect(resultsIn((await (await api.follow(cut)).end()).steps)[0].code).toBe('outcome_unknown');
  const resumed = await api.resume(paused.id, { answers: [{ step_id: paused.step, approve: true }] });
  expect(resumed.steps.at(-1)).toMatchObject({ name: 'gated', success: true });
  await api.chat({ conversation_id: 'c' });
  expect(model.sent(-1)).toMatch(/Be brief.*Edited/);
  const runs = (await api.get('/runs?limit=100')).data;
  expect((await api.get('/admin/usage')).data).toMatchObject([
    { failed_runs: 1, total_tokens: runs.reduce((sum, { usage }) => sum + usage.total_tokens, 0) },
  ]);
  if (!replies['/files']) return;
  await api.chat({ conversation_id: 'files' });
  expect(model.sent(-1)).toMatch(/base64,iVBOR.*In a document/);
  if (!tree) return;
  await api.resume(tree.id, { answers: [{ step_id: tree.step, approve: true }] });
  expect((await callBack(api, tree.token)).status).toBe(200);
  const ended = await (await api.follow(tree.id, undefined, '?wait=true')).end();
  expect([ended.agent, ended.content]).toEqual(['lead', 'Later']);
  expect(resultsIn(ended.steps).map(({ name, success }) => [name, success])).toEqual(
    ['handoff.lead', 'far', 'agents.aide', 'gated', 'render'].map((name) => [name, true]),
  );
}

test('what this version stores opens whole', async () => {
  const file = join(folder(), 'db');
  const written = await writeStore(file);
  expect(Object.values(written.replies).slice(-4)).toMatchObject([
    { data: [{ feedback: { score: -1 } }] },
    { lacks: [], tools: expect.arrayContaining([expect.objectContaining({ description: expect.any(String) })]) },
    { data: [{ runs: 1 }] },
    { data: [{ runs: 1 }] },
  ]);
  await expectWhole(file, written);
  const name = process.env.KEEP_STORE;
  if (!name) return;
  copyFileSync(file, join(STORES, `${name}.db`));
  writeFileSync(join(STORES, `${name}.json`), JSON.stringify(written));
});

test("today's format is among those that are kept, and the manual names it", () => {
  expect(readdirSync(STORES)).toContain(`format-${MIGRATIONS.length}.db`);
  expect(readFileSync(join(STORES, '../../docs/guides/upgrading.md'), 'utf8')).toContain(
    `schema version ${MIGRATIONS.length}`,
  );
});

test.each(readdirSync(STORES).filter((name) => name.endsWith('.db')))('what was stored as %s opens whole', (name) =>
  expectWhole(join(STORES, name), JSON.parse(readFileSync(join(STORES, name.replace(/db$/, 'json'))))),
);
