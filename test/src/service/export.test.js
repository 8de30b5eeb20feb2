import { once } from 'node:events';
import { get } from 'node:http';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createEngine, toolResult } from '../../../app/index.ts';
import { createClient } from '../../../client/index.ts';
import { FileStore } from '../../../src/store/file-store.ts';
import { as, bearing, JWT, KEYS, sign } from '../../helpers/credentials.js';
import { png } from '../../helpers/documents.js';
import { asking, byId, dataUrl, inline, noise, openStore, upload } from '../../helpers/files.js';
import { signIn, signInWorld } from '../../helpers/mcp/sign-in-world.js';
import { call, spyTool } from '../../helpers/tools.js';
import { delegating, named } from '../../helpers/trees.js';
import { scriptedModel, world } from '../../helpers/world.js';

const roles = { ops: { owners: ['sue'], admin: true } };

/** Ends a line wherever any common reader would. */
const parsed = (text) => text.split(/(?<=[\n\r\u0085\u2028\u2029])/).map((line) => JSON.parse(line));
const exported = async (api, path = '/owner/export') => parsed(await api.get(path));
const dataOf = (lines, type) => lines.filter((line) => line.type === type).map(({ data }) => data);
const bytesOf = (lines, { id }) =>
  Buffer.concat(
    dataOf(lines, 'file_piece').flatMap((it) => (it.file_id === id ? Buffer.from(it.base64, 'base64') : [])),
  );

async function collected(lines) {
  const all = [];
  for await (const line of await lines) all.push(line);
  return all;
}

test("an export has every branch, run and file of its owner's, and nothing of another's", async () => {
  const { api } = await world((_, n) => ({ text: `A${n}` }), { env: KEYS });
  const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
  const odd = 'Line\n{"type":"end"}\r\u0085\u2028\u2029\0\ud83c=1+1';
  const bytes = noise(600_000);
  const file = (await upload(ann, 'noise.bin', bytes)).body;
  const earlier = Array.from({ length: 11 }, (_, n) => ({ role: 'user', content: `${n}` }));
  const messages = [...earlier, ...asking(byId(file.id), inline('a.txt', 'text/plain', 'Notes'))];
  const runs = [
    await ann.chat({ conversation_id: 'c', messages }),
    await ann.chat({ conversation_id: 'c', message: odd, parent_message_id: 'root' }),
    await ann.chat({ metadata: { alone: true } }),
  ];
  await ann.request('PUT', `/runs/${runs[2].run_id}/feedback`, { score: -1, comment: odd });
  await bob.chat({ conversation_id: 'c', message: 'Of Bob' });
  await upload(bob, 'Of Bob.txt', 'Of Bob');

  const lines = await exported(ann);
  expect([lines[0], lines.at(-1)]).toMatchObject([
    { type: 'export', data: { version: 1, owner: 'ann' } },
    { type: 'end', data: { lines: lines.length } },
  ]);
  expect(dataOf(lines, 'conversation')).toMatchObject([{ id: 'c', head: runs[1].message_id }]);
  const said = dataOf(lines, 'message');
  expect(said.map(({ parent_id }) => parent_id)).toEqual(said.map((_, at) => (at % 13 ? said[at - 1].id : null)));
  expect(said.slice(12).map(({ content }) => content)).toEqual(['A0', odd, 'A1']);
  expect(dataOf(lines, 'run')).toEqual(
    await Promise.all(runs.map(({ run_id }) => ann.get(`/runs/${run_id}?files=ids`))),
  );
  expect(dataOf(lines, 'run')[2].feedback).toEqual({ score: -1, comment: odd });
  expect(dataOf(lines, 'usage')).toEqual((await ann.get('/usage?group_by=day,agent,model')).data);
  expect(dataOf(lines, 'usage')[0]).toMatchObject({ model: 'chat/m', agent: null });
  const files = dataOf(lines, 'file');
  expect(said[11].content.slice(1).map((part) => part.file.file_id)).toEqual(files.map(({ id }) => id));
  expect([bytesOf(lines, files[0]).equals(bytes), `${bytesOf(lines, files[1])}`]).toEqual([true, 'Notes']);
  expect(dataOf(lines, 'file_piece').map(({ offset }) => offset)).toEqual([0, 261_120, 522_240, 0]);
  expect(JSON.stringify(lines)).not.toMatch(/Of Bob|"bob"/);

  const ajv = addFormats(new Ajv({ strict: false })).addSchema(await api.get('/openapi.json'), 'api');
  expect(lines.filter((line) => !ajv.validate({ $ref: 'api#/components/schemas/ExportLine' }, line))).toEqual([]);
});

test("what the API hides from an owner is only in an admin's export", async () => {
  const picture = (text) => dataUrl('image/png', Buffer.concat([png(), Buffer.from(text)]));
  const making = (text, more) => () => toolResult({ content: text, images: [picture(`${text} picture`)], ...more });
  const files = [{ name: 'a.txt', data: 'secret file' }];
  const calls = [call('hid', { of: 'secret argument' }), call('shown'), delegating('spy', 'secret task')];
  const { api } = await world([{ calls }, { text: 'secret report' }, { text: 'Done' }], {
    env: KEYS,
    roles,
    agents: named({ lead: { tools: ['hid', 'shown'], delegates: ['spy'] }, spy: {} }),
    tools: [
      spyTool('hid', { behave: making('secret result', { files }) }).tool,
      spyTool('shown', { behave: making('open') }).tool,
    ],
    toolPolicy: { hid: { visibility: 'name' }, 'agents.spy': { visibility: 'name' } },
  });
  const [ann, sue] = [as(api, 'ann'), as(api, 'sue')];
  await ann.chat({ agent: 'lead', conversation_id: 'c' });
  const contents = (lines) => dataOf(lines, 'file').map((file) => /(open|secret).*/.exec(bytesOf(lines, file))[0]);

  const own = await exported(ann);
  expect(JSON.stringify(own)).not.toMatch(/secret|private/);
  expect([dataOf(own, 'run').length, contents(own)]).toEqual([1, ['open picture']]);
  expect((await exported(sue, '/admin/owners/ann/export?view=owner')).slice(1)).toEqual(own.slice(1));

  const all = await exported(sue, '/admin/owners/ann/export');
  expect(JSON.stringify(dataOf(all, 'message'))).toMatch(/secret argument.*secret result/);
  expect(JSON.stringify(dataOf(all, 'run')[0].steps)).toMatch(/secret argument.*secret result/);
  expect(dataOf(all, 'run')[1].input).toEqual([{ role: 'user', content: 'secret task' }]);
  expect(contents(all).sort()).toEqual(['open picture', 'secret file', 'secret result picture']);
});

test('a connection is exported without its secrets', async () => {
  const { ann, bob, auth } = await signInWorld();
  await signIn(ann);
  const lines = await exported(ann);
  expect(dataOf(lines, 'connection')).toEqual([{ name: 'crm', connected: true, scope: 'read' }]);
  expect([...auth.secrets].filter((secret) => JSON.stringify(lines).includes(secret))).toEqual([]);
  expect((await exported(bob)).map(({ type }) => type)).toEqual(['export', 'end']);
});

test('an owner of any name can be exported and erased, and gets a file name that can be saved', async () => {
  const { api } = await world(undefined, { env: { ...KEYS, ...JWT }, roles });
  const { admin } = createClient({ baseUrl: api.url, apiKey: 'key-of-sue-000' });
  const sue = as(api, 'sue');
  const names = ['a/b', '..', '.', '-', 'jo+x@example.com', 'a%2Fb ?#"\\\r\n\0', '李'.repeat(255), '😀'.repeat(127)];
  for (const sub of names) await bearing(api, await sign({ sub })).chat();
  for (const name of names) {
    expect(dataOf(await collected(admin.exportOwner(name)), 'run')).toMatchObject([{ owner: name }]);
    const path = /^[.-]+$/.test(name) ? `-/export?owner=${name}` : `${encodeURIComponent(name)}/export`;
    const { headers, body } = await sue.request('GET', `/admin/owners/${path}`);
    expect(dataOf(parsed(body), 'run')).toMatchObject([{ owner: name }]);
    const [, saved] = /^attachment; filename="stepstream-[\w-]+\.jsonl"; filename\*=UTF-8''(\S+)$/.exec(
      headers.get('content-disposition'),
    );
    expect(decodeURIComponent(saved)).toMatch(/^stepstream-[\w@+李-]{1,50}\.jsonl$/);
    await admin.deleteOwner(name);
    expect(dataOf(await collected(admin.exportOwner(name)), 'run')).toEqual([]);
  }
  for (const path of ['-', '-?owner=', 'ann?owner=bob'])
    expect((await sue.request('DELETE', `/admin/owners/${path}`)).status, path).toBe(400);
  await expect(admin.deleteOwner('')).rejects.toMatchObject({ status: 400 });
});

test('an export is read from the store only as fast as its caller reads it', async () => {
  const { api } = await world();
  const file = (await upload(api, 'large.bin', noise(30_000_000))).body;
  const reads = vi.spyOn(FileStore.prototype, 'readPiece');
  onTestFinished(() => reads.mockRestore());
  const [response] = await once(get(`${api.url}/owner/export`), 'response');
  // A second download takes as many turns of the event loop as the first would need.
  await api.get(`/files/${file.id}/content`);
  const pieces = Math.ceil(file.size / 261_120);
  expect(reads.mock.calls.length - pieces).toBeLessThan(pieces / 2);
  await api.request('DELETE', `/files/${file.id}`);
  expect(parsed(Buffer.concat(await response.toArray()).toString()).at(-1)).toEqual({
    type: 'error',
    data: { code: 'not_found', message: 'The file was deleted while it was being read.' },
  });
});

test('the client throws for an export that has failed, or was cut off', async () => {
  const store = await openStore();
  const { api } = await world(undefined, { env: store.env });
  await api.chat();
  const text = await api.get('/owner/export');
  for (const length of [0, text.indexOf('\n') + 1, text.length - 5]) {
    const client = createClient({ fetch: async () => new Response(text.slice(0, length)) });
    await expect(collected(client.exportOwner())).rejects.toMatchObject({ code: 'connection_lost' });
  }
  const client = createClient({ baseUrl: api.url });
  expect((await collected(client.exportOwner())).slice(1)).toEqual(parsed(text).slice(1));
  await store.database.run(`UPDATE log SET entries = '[{"type":"of.tomorrow"}]' WHERE position = 1`);
  await expect(collected(client.exportOwner())).rejects.toMatchObject({ code: 'newer_release' });
});

test('the engine exports and erases, for an owner and for an admin', async () => {
  const { providers } = await scriptedModel();
  const engine = await createEngine({ env: { DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' }, providers });
  onTestFinished(() => engine.close());
  await (await engine.chat({ model: 'chat/m', message: 'Hi' }, { owner: 'ann' })).result();
  const own = await collected(engine.exportOwner({ owner: 'ann' }));
  expect(dataOf(own, 'run')).toMatchObject([{ owner: 'ann', status: 'done' }]);
  expect((await collected(engine.admin.exportOwner('ann', { view: 'owner' }))).slice(1)).toEqual(own.slice(1));
  await expect(engine.exportOwner({ user: 'ann' })).rejects.toMatchObject({ status: 400 });
  await expect(engine.admin.deleteOwner({ owner: 'ann' })).rejects.toMatchObject({ status: 400 });
  await expect(engine.admin.deleteOwner('ann', { owner: 'bob' })).rejects.toMatchObject({ status: 403 });
  await engine.admin.deleteOwner('ann');
  expect(await collected(engine.exportOwner({ owner: 'ann' }))).toHaveLength(2);
});
