import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, test, vi } from 'vitest';
import { createEngine } from '../../../app/index.ts';
import { createClient } from '../../../client/index.ts';
import { PIECE_BYTES } from '../../../src/store/file-store.ts';
import { Processes, ProcessFailure } from '../../../src/support/processes.ts';
import { ToolOutput } from '../../../src/tools/tool.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { as, KEYS } from '../../helpers/credentials.js';
import { DOCX_TYPE, docx, pdf, png, slowPdf, zipBomb } from '../../helpers/documents.js';
import {
  asking,
  byId,
  dataUrl,
  inline,
  NO_FILES,
  noise,
  noticesIn,
  openStore,
  picture,
  upload,
} from '../../helpers/files.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { scriptedModel, world } from '../../helpers/world.js';

const HOUR = 60 * MINUTE;
const CSV = 'fruit,count\nquince,4\n';

async function watchedWorld(script, { env, ...config } = {}) {
  const store = await openStore();
  return { store, ...(await world(script, { env: { ...store.env, ...env }, ...config })) };
}

const download = async (api, id) => fetch(`${api.url}/files/${id}/content`, { headers: api.headers });
const bytesOf = async (api, id) => Buffer.from(await (await download(api, id)).arrayBuffer());

async function postForm(api, ...fields) {
  const body = new FormData();
  for (const field of fields) body.append(...field);
  const response = await fetch(`${api.url}/files`, { method: 'POST', body });
  return { status: response.status, body: await response.json() };
}

describe('an upload', () => {
  test('comes back whole, as a form or as bytes, at every size around a piece', async () => {
    const { api } = await world();
    for (const size of [1, 255 * 1024 - 1, 255 * 1024, 255 * 1024 + 1, 1_000_000]) {
      const bytes = noise(size, size);
      const raw = await upload(api, 'raw.bin', bytes);
      const form = await postForm(api, ['purpose', 'any'], ['file', new Blob([bytes]), 'Résumé 履歴書.bin']);
      expect(form.body).toEqual({ ...raw.body, id: expect.any(String), name: 'Résumé 履歴書.bin', size });
      for (const { body } of [raw, form]) expect((await bytesOf(api, body.id)).equals(bytes)).toBe(true);
    }
  });

  test('has the type of its bytes, whatever it is called', async () => {
    const { api } = await world();
    const files = { 'a.txt': png(), 'b.png': pdf(), 'c.doc': docx(), 'd.csv': CSV, 'e.md': CSV, 'f.pdf': 'words' };
    const types = [];
    for (const [name, bytes] of Object.entries(files)) types.push((await upload(api, name, bytes)).body.type);
    expect(types).toEqual(['image/png', 'application/pdf', DOCX_TYPE, 'text/csv', 'text/markdown', 'text/plain']);
  });

  test('is a PDF by its header, which may follow a warning, and not by a text that mentions one', async () => {
    const { api } = await world();
    const files = [Buffer.concat([Buffer.from('<br />Warning: x\n'), pdf(), noise(99)]), '%PDF is how they begin.'];
    const types = [];
    for (const bytes of [...files, 'They begin with %PDF-1.7 or so.'])
      types.push((await upload(api, 'a', bytes)).body.type);
    expect(types).toEqual(['application/pdf', 'text/plain', 'text/plain']);
  });

  test('keeps the quotes in its name, and needs no proper Content-Type', async () => {
    const { api } = await world();
    expect((await postForm(api, ['file', new Blob([CSV]), '5" 100%.csv'])).body.name).toBe('5" 100%.csv');
    // A browser gives a file of an unknown kind the type ''.
    for (const type of ['', 'undefined']) {
      const init = { method: 'POST', body: CSV, headers: { 'content-type': type } };
      expect((await (await fetch(`${api.url}/files?name=a.csv`, init)).json()).type).toBe('text/csv');
    }
  });

  test('is read again where reading the same bytes failed before', async ({ onTestFinished }) => {
    const { api, model } = await world();
    const run = vi.spyOn(Processes.prototype, 'run').mockRejectedValueOnce(new ProcessFailure('took more than 20 s'));
    onTestFinished(() => run.mockRestore());
    const messages = asking(inline('a.csv', 'text/csv', CSV));
    for (const _ of [1, 2]) expect(noticesIn((await api.chat({ messages })).steps).join()).toContain('20 s');
    await api.chat({ messages: asking(byId((await upload(api, 'a.csv', CSV)).body.id)) });
    await api.chat({ messages });
    for (const at of [2, 3]) expect(model.sent(at)).toContain('quince');
  });

  test('is served so that no browser runs it, under a name that stays text', async () => {
    const { api } = await world();
    const { body } = await upload(api, 'a"\r\nx: y;é.html', '<script>alert(1)</script>');
    expect(Object.fromEntries((await download(api, body.id)).headers)).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': `attachment; filename="a_ x_ y__.html"; filename*=UTF-8''a%22%20x%3A%20y%3B%C3%A9.html`,
      'content-security-policy': "default-src 'none'; sandbox",
      'x-content-type-options': 'nosniff',
    });
  });

  test('is listed newest first, in pages, and only to its owner', async () => {
    const { api, model } = await world(undefined, { env: KEYS });
    const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
    for (const name of 'abc') await upload(ann, name, `CANARY ${name}`);
    const page = await ann.get('/files?limit=2');
    const rest = await ann.get(`/files?limit=2&cursor=${page.next_cursor}`);
    expect([...page.data, ...rest.data].map(({ name }) => name)).toEqual(['c', 'b', 'a']);
    const [{ id }] = page.data;
    expect((await bob.get('/files')).data).toEqual([]);
    expect((await bob.post('/chat', { messages: asking(byId(id)) })).body.error.message).toMatch(
      /^file_id: there is no file/,
    );
    await bob.chat({ messages: [...asking(byId(id)), { role: 'user', content: 'And?' }] });
    expect(model.sent(0)).not.toContain('CANARY');
  });

  test.each([
    ['too large', (api) => upload(api, 'a', noise(3_000_000)), 413, /MAX_FILE_BYTES/],
    [
      'a little too large, in a form',
      (api) => postForm(api, ['file', new Blob([noise(1_000_001)]), 'a']),
      413,
      /MAX_FILE_BYTES/,
    ],
    ['far larger unpacked', (api) => upload(api, 'a.doc', zipBomb()), 413, /far larger unpacked/],
    ['empty', (api) => upload(api, 'a', ''), 400, /empty/],
    ['without a name', (api) => api.post('/files', Buffer.from('a')), 400, /\?name=/],
    ['compressed', (api) => upload(api.with({ 'content-encoding': 'gzip' }), 'a', 'a'), 400, /Content-Encoding/],
    ['a form without a file', (api) => postForm(api, ['file', 'only a field']), 400, /has no file/],
    ['in another field', (api) => postForm(api, ['upload', new Blob(['a']), 'a']), 400, /the field "file"/],
    [
      'two files',
      (api) => postForm(api, ['file', new Blob([noise(600_000)]), 'a'], ['file', new Blob(['b']), 'b']),
      400,
      /one file/,
    ],
    [
      'a form without a boundary',
      (api) => api.with({ 'content-type': 'multipart/form-data' }).post('/files', 'a'),
      400,
      /boundary/,
    ],
    [
      'a form that ends too soon',
      (api) =>
        api
          .with({ 'content-type': 'multipart/form-data; boundary=b' })
          .post(
            '/files',
            `--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n${'x'.repeat(600_000)}`,
          ),
      400,
      /cut off/,
    ],
  ])('that is %s is refused by name, and leaves nothing', async (_, send, status, message) => {
    const { api, store } = await watchedWorld(undefined, { env: { MAX_FILE_BYTES: '1000000' } });
    expect(await send(api)).toMatchObject({ status, body: { error: { message: expect.stringMatching(message) } } });
    expect(await store.fileRows()).toEqual(NO_FILES);
  });

  test.each([
    ['bytes', 'application/pdf', ''],
    [
      'a form',
      'multipart/form-data; boundary=b',
      '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n',
    ],
  ])('of %s whose connection breaks leaves nothing', async (_, type, start) => {
    const { api, store } = await watchedWorld();
    const socket = connect(new URL(api.url).port, '127.0.0.1');
    await once(socket, 'connect');
    socket.write(
      `POST /files?name=a HTTP/1.1\r\nHost: localhost\r\nContent-Type: ${type}\r\nContent-Length: 2000000\r\n\r\n${start}`,
    );
    socket.write(noise(600_000));
    await expect.poll(() => store.count('file_pieces')).toBe(2);
    socket.destroy();
    await expect.poll(store.fileRows).toEqual(NO_FILES);
  });

  test("is read while another owner's slow documents wait for each other", async () => {
    const { api, store } = await watchedWorld(undefined, { env: KEYS });
    const hangUp = new AbortController();
    const init = { method: 'POST', headers: as(api, 'ann').headers, body: slowPdf(), signal: hangUp.signal };
    let answered = 0;
    const slow = [1, 2, 3].map(() =>
      fetch(`${api.url}/files?name=a`, init).then(
        () => answered++,
        () => {},
      ),
    );
    await expect.poll(() => store.count('file_pieces')).toBe(3 * Math.ceil(init.body.length / PIECE_BYTES));
    const { body } = await upload(as(api, 'bob'), 'a', pdf());
    expect([body.type, answered]).toEqual(['application/pdf', 0]);
    hangUp.abort();
    await Promise.all(slow);
    await expect.poll(store.fileRows).toMatchObject({ files: 1, trash: 0 });
  });

  test('goes after a day, unless a message uses it', async () => {
    const time = testClock();
    const { api } = await world();
    const { id } = (await upload(api, 'used', 'a')).body;
    await upload(api, 'unused', 'b');
    await api.chat({ conversation_id: 'c', messages: asking(byId(id)) });
    const names = async () => (await api.get('/files')).data.map(({ name }) => name);
    time.advance(23 * HOUR);
    await api.chat();
    expect(await names()).toEqual(['unused', 'used']);
    time.advance(2 * HOUR);
    await expect.poll(names).toEqual(['used']);
  });
});

describe('a data URL', () => {
  const parts = [
    { type: 'image_url', image_url: { url: dataUrl('image/JPG', png()), detail: 'low' } },
    inline('big.pdf', 'application/pdf', pdf(['Hello'], { padding: 700_000 })),
    inline('empty.txt', 'text/plain', ''),
  ];

  test('is stored once, outside the log, however often it is sent', async () => {
    const { api, store } = await watchedWorld();
    for (const conversation_id of ['c', 'c', 'd', undefined, undefined])
      await api.chat({ conversation_id, messages: asking(parts[1]) });
    expect(await store.fileRows()).toMatchObject({ files: 3, file_contents: 1, trash: 0 });
    const texts = await store.database.all('SELECT entries AS text FROM log UNION ALL SELECT body FROM messages');
    expect(Math.max(...texts.map(({ text }) => text.length))).toBeLessThan(2000);
  });

  test('keeps its bytes where they are percent-encoded', async () => {
    const { api } = await world();
    const file_data = 'data:text/plain;charset=iso-8859-1,caf%E9 %C3%A9 é 5%';
    await api.chat({ messages: asking({ type: 'file', file: { file_data } }) });
    const [{ id }] = (await api.get('/files')).data;
    expect((await bytesOf(api, id)).toString('latin1')).toBe('café Ã© Ã© 5%');
  });

  test('is read back as it was sent, or by id', async () => {
    const { api } = await world();
    const messages = asking(...parts);
    const metadata = { input: [{ content: [{ type: 'image_url', image_url: { url: 'mine' }, stored: 1 }] }] };
    const { run_id } = await api.chat({ conversation_id: 'c', messages, metadata });
    const run = await api.get(`/runs/${run_id}`);
    expect([run.input, run.metadata]).toEqual([messages, metadata]);
    expect((await api.get('/conversations/c/runs')).data[0].input).toEqual(messages);
    expect((await api.get('/conversations/c/messages')).data[0].content).toEqual(messages[0].content);

    const { content } = (await api.get('/conversations/c/messages?files=ids')).data[0];
    expect(content[2]).toEqual({ type: 'file', file: { file_id: expect.any(String), filename: 'big.pdf' } });
    expect((await api.get(`/runs/${run_id}?files=ids`)).input[0].content).toEqual(content);
    expect(await bytesOf(api, content[1].file.file_id)).toEqual(png());
  });

  test("cannot name another owner's file in the form that the log uses", async () => {
    const { api, model } = await world(undefined, { env: KEYS });
    const { id } = (await upload(as(api, 'ann'), 'a', 'CANARY')).body;
    const bob = as(api, 'bob');
    const posing = (file_data) => asking({ type: 'file', file: { file_data } });
    expect((await bob.post('/chat', { messages: posing(`data:text/plain;base64,@${id}`) })).status).toBe(400);
    const { run_id } = await bob.chat({ messages: posing(`data:text/plain,@${id}`) });
    expect((await bob.get(`/runs/${run_id}`)).input).toEqual(posing(dataUrl('text/plain', `@${id}`)));
    expect(model.sent(0)).not.toContain('CANARY');
  });

  test('in a message that steers a run is in its ending, and stays as long as that run', async () => {
    const held = gate();
    const { api, store } = await watchedWorld([{ text: 'One', hold: held.opened }, { text: 'Two' }]);
    const first = await api.open({ conversation_id: 'c' });
    await first.untilText('One');
    const messages = asking(parts[1]);
    const joined = await api.open({ conversation_id: 'c', if_busy: 'steer', messages });
    held.open();
    for (const stream of [first, joined]) expect((await stream.end()).messages[1]).toEqual(messages[0]);
    await api.request('DELETE', `/runs/${first.runId}`);
    expect(await store.fileRows()).toEqual(NO_FILES);
  });

  test('of a request that is refused leaves nothing', async () => {
    const { api, store } = await watchedWorld([{ text: 'x', end: 'hang' }]);
    await api.open({ conversation_id: 'c' });
    expect((await api.post('/chat', { conversation_id: 'c', messages: asking(...parts) })).status).toBe(409);
    expect(await store.fileRows()).toEqual(NO_FILES);
  });

  test('reaches hooks with its bytes', async () => {
    const inputs = [];
    const { api } = await world(undefined, { hooks: { onRunStart: ({ input }) => inputs.push(input) } });
    await api.chat({ messages: asking(...parts) });
    await expect.poll(() => inputs).toEqual([asking(...parts)]);
  });
});

describe("a tool's image", () => {
  const url = dataUrl('image/png', Buffer.concat([png(), noise(600_000)]));
  const shooting = (policy) => ({
    tools: [spyTool('shoot', { behave: () => new ToolOutput('Shot', [url]), ...policy }).tool],
  });
  const script = () => [{ calls: [call('shoot')] }, { text: 'ok' }];

  test('is a file too, and is inline wherever it was', async () => {
    const { api, model, store } = await watchedWorld(script(), shooting());
    const { run_id, steps, messages } = await api.chat({ conversation_id: 'c' });
    const imagesIn = (some) => some.find(({ type }) => type === 'tool_result').images;
    expect(imagesIn(steps)).toEqual([url]);
    expect(messages[1].content[1].image_url.url).toBe(url);
    expect(model.sent(1)).toContain(url);
    expect(imagesIn((await (await api.follow(run_id)).end()).steps)).toEqual([url]);
    const { images, files } = (await api.get(`/runs/${run_id}?files=ids`)).steps[1];
    expect([images, dataUrl(files[0].type, await bytesOf(api, files[0].id))]).toEqual([undefined, url]);
    const rows = await store.database.all('SELECT entries FROM log');
    expect(Math.max(...rows.map(({ entries }) => entries.length))).toBeLessThan(2000);
    await api.request('DELETE', '/conversations/c');
    expect(await store.fileRows()).toEqual(NO_FILES);
  });

  test('stays hidden where the tool is', async () => {
    const { api, store } = await watchedWorld(script(), shooting({ visibility: 'name' }));
    const { run_id } = await api.chat({ conversation_id: 'c' });
    const [{ id }] = await store.database.all('SELECT id FROM files');
    for (const path of ['/files', `/runs/${run_id}?files=ids`, '/conversations/c/messages?files=ids'])
      expect(JSON.stringify(await api.get(path))).not.toContain(id);
  });
});

describe('deleting', () => {
  const messages = asking(inline('a.docx', DOCX_TYPE, docx(['quince'])));

  test('takes bytes with their last use, and from nobody else', async () => {
    const { api, model, store } = await watchedWorld(undefined, { env: KEYS });
    const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
    for (const [who, conversation_id] of [
      [ann, 'c'],
      [ann, 'd'],
      [bob, 'c'],
    ])
      await who.chat({ conversation_id, messages });
    await ann.request('DELETE', '/conversations/c');
    await bob.request('DELETE', '/owner');
    await ann.chat({ conversation_id: 'd' });
    expect(model.sent(-1)).toContain('quince');
    expect(await store.fileRows()).toMatchObject({ files: 1, file_contents: 1 });
    await ann.request('DELETE', '/conversations/d');
    expect(await store.fileRows()).toEqual(NO_FILES);
  });

  test('never takes them from under an upload that arrives meanwhile', async () => {
    const { api } = await world();
    for (let round = 0; round < 10; round++) {
      const bytes = Buffer.concat([png(round), noise(round * 70_000)]);
      await api.chat({ conversation_id: 'c', messages: asking(picture(bytes)) });
      const [, ...uploads] = await Promise.all([
        api.request('DELETE', '/conversations/c'),
        upload(api, 'a', bytes),
        upload(api, 'b', bytes),
      ]);
      for (const { body } of uploads) expect((await bytesOf(api, body.id)).equals(bytes)).toBe(true);
    }
  });

  test('a file leaves a note in its conversation, and other files with the same bytes whole', async () => {
    const { api, model } = await world();
    const other = (await upload(api, 'b.docx', docx(['quince']))).body;
    await api.chat({ conversation_id: 'c', messages });
    const [{ id }] = (await api.get('/files')).data;
    expect((await api.request('DELETE', `/files/${id}`)).status).toBe(204);
    expect((await download(api, id)).status).toBe(404);
    const { steps } = await api.chat({ conversation_id: 'c' });
    expect(noticesIn(steps)).toEqual(['The model was not given "a.docx": it has been deleted, or has expired.']);
    expect(model.sent(-1)).not.toContain('quince');
    expect((await api.get('/conversations/c/messages')).data[0].content[1].text).toMatch(/deleted/);
    expect(await bytesOf(api, other.id)).toEqual(docx(['quince']));
  });

  test('an owner takes their unused uploads too', async () => {
    const { api, store } = await watchedWorld();
    await upload(api, 'a', noise(600_000));
    await api.request('DELETE', '/owner');
    expect(await store.fileRows()).toEqual(NO_FILES);
  });

  test('by age takes the files of runs and conversations', async () => {
    const time = testClock();
    const env = { RUN_RETENTION_MS: String(MINUTE), CONVERSATION_RETENTION_MS: String(MINUTE) };
    const { api, store } = await watchedWorld(undefined, { env });
    await api.chat({ messages });
    await api.chat({ conversation_id: 'c', messages: asking(picture(png())) });
    expect(await store.count('files')).toBe(2);
    time.advance(2 * MINUTE);
    await expect.poll(store.fileRows).toEqual(NO_FILES);
    expect([await store.count('log'), await store.count('messages')]).toEqual([0, 0]);
  });
});

test('the client uploads, uses, reads and deletes a file', async () => {
  const { api, model } = await world();
  const client = createClient({ baseUrl: api.url });
  const file = await client.files.upload(new File([CSV], 'stock & more.csv'));
  expect(file).toMatchObject({ name: 'stock & more.csv', type: 'text/csv', size: CSV.length });
  await client.chat({ messages: asking(byId(file.id)) }).result();
  expect(model.sent(0)).toContain('quince');
  expect([await client.files.get(file.id), ...(await client.files.list()).data]).toEqual([file, file]);
  expect(await (await client.files.content(file.id)).text()).toBe(CSV);
  await client.files.delete(file.id);
  await expect(client.files.get(file.id)).rejects.toMatchObject({ code: 'not_found' });
});

test('an engine does the same, and gives images inline', async ({ onTestFinished }) => {
  const model = await scriptedModel([{ calls: [call('shoot')] }, { text: 'ok' }]);
  const url = dataUrl('image/png', png());
  const tools = [spyTool('shoot', { behave: () => new ToolOutput('Shot', [url]) }).tool];
  const engine = await createEngine({ env: { DATABASE_URL: 'sqlite::memory:' }, providers: model.providers, tools });
  onTestFinished(() => engine.close());
  const file = await engine.files.upload(Buffer.from(CSV), { name: 'stock.csv', owner: 'ann' });
  const images = [];
  for await (const { data } of await engine.chat({ messages: asking(byId(file.id)) }, { owner: 'ann' }))
    images.push(...(data.step?.images ?? []));
  expect([images, model.sent(0).includes('quince')]).toEqual([[url], true]);
  expect([(await engine.files.list({ owner: 'ann' })).data, (await engine.files.list()).data]).toEqual([[file], []]);
  for await (const piece of await engine.files.content(file.id, { owner: 'ann' })) expect(String(piece)).toBe(CSV);
  await engine.files.delete(file.id, { owner: 'ann' });
  await expect(engine.files.get(file.id, { owner: 'ann' })).rejects.toMatchObject({ code: 'not_found' });
});
