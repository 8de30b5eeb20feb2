import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { StoreError } from '../../../src/store/database.ts';
import { FileStore } from '../../../src/store/file-store.ts';
import { DOCX_TYPE, docx, MB, pdf, png, XLSX_TYPE, xlsx, zipBomb } from '../../helpers/documents.js';
import { asking, byId, dataUrl, inline, noise, noticesIn, picture, upload } from '../../helpers/files.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { MODELS, scriptedModel, serve, world } from '../../helpers/world.js';

const PDF = pdf(['The harvest was quince']);
const base64 = (bytes) => bytes.toString('base64');
const refusal = (message) => ({ status: 400, body: { error: { message } } });
const refusing =
  (isRefused, message = 'No.') =>
  ({ body }) =>
    isRefused(JSON.stringify(body)) ? refusal(message) : { text: 'ok' };

describe.each(MODELS)('%s', (name) => {
  test('gets an image or a PDF as what its bytes are, whatever it was called', async () => {
    const { api, model } = await world();
    const big = pdf(['Hello'], { padding: 600_000 });
    const { id } = (await upload(api, 'report.pdf', big)).body;
    const parts = [
      picture(png(1), 'image/jpeg'),
      inline('scan.pdf', 'application/pdf', png(2)),
      picture(PDF),
      byId(id),
    ];
    const { steps } = await api.chat({ model: name, messages: asking(...parts) });
    const found = [...model.sent(0).matchAll(/(image\/\w+|application\/pdf)(?:;base64,|","data":")([^"]+)/g)];
    expect(found.map(([, type, data]) => [type, data])).toEqual([
      ['image/png', base64(png(1))],
      ['image/png', base64(png(2))],
      ['application/pdf', base64(PDF)],
      ['application/pdf', base64(big)],
    ]);
    expect(model.sent(0)).toContain('report.pdf');
    expect(noticesIn(steps)).toEqual([]);
  });

  test('reads text of any kind, DOCX and XLSX', async () => {
    const { api, model } = await world();
    const parts = [
      inline('a.csv', 'application/vnd.ms-excel', '\ufeffapple,1'),
      inline('b.py', 'application/octet-stream', Buffer.from('\ufeffprint("bánana")', 'utf16le')),
      inline('c.docx', DOCX_TYPE, docx(['cherry'])),
      inline('d.xlsx', XLSX_TYPE, xlsx({ Stock: [['date', 4]] })),
      picture('<svg xmlns="http://www.w3.org/2000/svg"><text>elder</text></svg>', 'image/svg+xml'),
      { type: 'file', file: { file_data: 'data:text/plain,fig%20jam' } },
    ];
    const { steps } = await api.chat({ model: name, messages: asking(...parts) });
    expect(model.sent(0)).toMatch(/"a.csv\\" type=\\"text\/csv\\">\\napple,1.*bánana.*cherry.*date.*elder.*fig jam/);
    expect(noticesIn(steps)).toEqual([]);
  });

  test('is sent the same start with every turn', async () => {
    const { api, model } = await world([{ thinking: 'Hm', text: 'ok' }]);
    const turn = (body) => api.chat({ model: name, thinking: true, conversation_id: 'c', ...body });
    await turn({ messages: asking(picture(png()), inline('a.pdf', 'application/pdf', PDF), inline('a', '', 'Words')) });
    await turn();
    const start = ({ body }) => JSON.stringify((body.messages ?? body.input)[0]).replace(/,"cache_control":{.*?}/g, '');
    expect(start(model.requests[1])).toBe(start(model.requests[0]));
  });
});

test('a model that takes no PDF gets its text', async () => {
  const { api, model } = await world(refusing((sent) => sent.includes('file_data'), 'PDF input is not supported'));
  const { steps } = await api.chat({ messages: asking(inline('a.pdf', 'application/pdf', PDF)) });
  expect(model.sent(-1)).toContain('The harvest was quince');
  expect(noticesIn(steps).join()).toMatch(/takes no PDF files, so it was given only their text/);
});

test("an operator's provider gets the bytes themselves, and a PDF's text", async () => {
  const requests = [];
  const own = {
    async call(request, sink) {
      requests.push(request);
      sink.text('ok');
      return { finish: 'stop' };
    },
  };
  const { api } = await world([], { providers: { own } });
  await api.chat({ model: 'own/m', messages: asking(picture(png()), inline('a.pdf', 'application/pdf', PDF)) });
  expect(requests[0].files).toBeUndefined();
  expect(requests[0].messages[0].parts.slice(1)).toMatchObject([
    picture(png()),
    { ...inline('a.pdf', 'application/pdf', PDF), text: expect.stringContaining('quince') },
  ]);
});

test.each([
  [
    'an unknown kind',
    inline('a.bin', 'text/plain', noise(5000)),
    /"a.bin": models cannot read application\/octet-stream/,
  ],
  ['a damaged document', inline('a.docx', DOCX_TYPE, docx().subarray(0, 600)), /"a.docx": it is damaged/],
  ['one that is far larger unpacked', inline('a.docx', DOCX_TYPE, zipBomb()), /far larger unpacked/],
  ['a PDF with a password', inline('a.pdf', '', pdf(['One'], { hasPassword: true })), /protected by a password/],
  ['an address', { type: 'file', file: { file_data: 'https://files.example/a.pdf' } }, /not fetched by address/],
])('%s becomes a note and a notice', async (_, part, notice) => {
  const { api, model } = await world();
  const { steps } = await api.chat({ messages: asking(part) });
  expect(steps[0]).toMatchObject({ code: 'attachment_left_out', content: expect.stringMatching(notice) });
  expect(model.sent(0)).toContain('was left out');
});

test('text that is not Unicode is read, with a notice that its encoding is a guess', async () => {
  const { api, model } = await world();
  const { steps } = await api.chat({
    messages: asking(inline('a.csv', '', Buffer.from('café;crème brûlée', 'latin1'))),
  });
  expect([steps[0].code, model.sent(0)]).toEqual(['encoding_guessed', expect.stringContaining('café;crème brûlée')]);
});

describe('a file that cannot be read just as the model is to get it', () => {
  function beforeNextPiece(happen) {
    const { readPiece } = FileStore.prototype;
    const spy = vi.spyOn(FileStore.prototype, 'readPiece').mockImplementationOnce(async function (...piece) {
      await happen();
      return readPiece.apply(this, piece);
    });
    onTestFinished(() => spy.mockRestore());
  }

  test.each([
    ['an image', png()],
    ['text', 'quince,4'],
  ])('becomes a note where it was deleted: %s', async (_, bytes) => {
    const { api, model } = await world(undefined, { env: { PROVIDER_RETRIES: '0' } });
    const { id } = (await upload(api, 'a', bytes)).body;
    beforeNextPiece(() => api.request('DELETE', `/files/${id}`));
    const { steps } = await api.chat({ messages: asking(byId(id)) });
    expect(noticesIn(steps)).toEqual([expect.stringContaining('it has been deleted')]);
    expect(model.sent(0)).toContain('was left out');
  });

  test("is read again where the database was away, which is not the provider's fault", async () => {
    const { api, model } = await world(undefined, { env: { PROVIDER_RETRIES: '0' } });
    const { id } = (await upload(api, 'a', png())).body;
    beforeNextPiece(() => Promise.reject(new StoreError('Away.', { transient: true })));
    expect(noticesIn((await api.chat({ messages: asking(byId(id)) })).steps)).toEqual([]);
    expect(model.sent(0)).toContain(base64(png()));
  });
});

describe('a provider that refuses an attachment', () => {
  const bad = png(13);
  const refusesBad = () => refusing((sent) => sent.includes(base64(bad)));

  test('answers without it, is not sent it again, and still gets later ones', async () => {
    const { api, model } = await world(refusesBad());
    const first = await api.chat({
      conversation_id: 'c',
      messages: asking(picture(bad), inline('a.txt', '', 'Words')),
    });
    expect(noticesIn(first.steps)).toEqual([
      expect.stringMatching(/^Trying again without any image or PDF/),
      'The model was not given "image": the provider would not take it.',
    ]);
    await api.chat({ conversation_id: 'c', messages: asking(picture(png(1))) });
    expect(model.requests).toHaveLength(3);
    expect(model.sent(2)).toContain(base64(png(1)));
    expect(model.sent(2)).toContain('Words');
  });

  test('gives way to a fallback model that takes it, and keeps it from no other model', async () => {
    const { api, model } = await world((request) =>
      request.path.includes('chat') ? refusesBad()(request) : { text: 'ok' },
    );
    const done = await api.chat({ fallback_models: ['anthropic/m'], messages: asking(picture(bad)) });
    expect([done.model, model.sent(-1).includes(base64(bad))]).toEqual(['anthropic/m', true]);
    await api.chat({ conversation_id: 'c', messages: asking(picture(bad)) });
    await api.chat({ conversation_id: 'c', model: 'responses/m' });
    expect(model.sent(-1)).toContain(base64(bad));
  });

  test('for its text answers without that too', async () => {
    const { api, model } = await world(refusing((sent) => sent.includes('forbidden')));
    await api.chat({ conversation_id: 'c', messages: asking(inline('a.txt', '', 'forbidden words')) });
    await api.chat({ conversation_id: 'c' });
    expect(model.requests).toHaveLength(3);
  });

  test('fails the run where the attachment was not the cause, and that is forgotten', async () => {
    const { api, model } = await world([refusal('Bad setting'), refusal('Bad setting'), { text: 'ok' }]);
    const failed = await api.chat({ conversation_id: 'c', messages: asking(picture(bad)) }, 'error');
    expect(failed.content).toContain('Bad setting');
    await api.chat({ conversation_id: 'c' });
    expect(model.sent(2)).toContain(base64(bad));
  });
});

describe('size', () => {
  const rows = (count) => Array.from({ length: count }, (_, at) => `${at},row`).join('\n');

  test('counts toward compaction, and the summary is made from the text', async () => {
    const { api, model } = await world([{ text: 'A summary' }, { text: 'ok' }]);
    const history = (text) => [
      ...asking(inline('a.csv', 'text/csv', text)),
      { role: 'assistant', content: 'Seen' },
      { role: 'user', content: 'And?' },
    ];
    const large = await api.chat({ compact_at_tokens: 5000, messages: history(rows(3000)) });
    expect(large.steps[0].code).toBe('compacted');
    expect(model.sent(0)).toContain('17,row');
    expect(noticesIn((await api.chat({ compact_at_tokens: 1000, messages: history(rows(3)) })).steps)).toEqual([]);
  });

  test("beyond the model's window is cut, and a PDF that long goes as text", async () => {
    const { api, model } = await world(undefined, { models: { 'chat/m': { contextWindow: 8000 } } });
    const cut = await api.chat({ messages: asking(inline('a.csv', 'text/csv', `${'é'.repeat(99)}\n`.repeat(1000))) });
    expect(cut.steps[0]).toMatchObject({
      code: 'attachment_shortened',
      content: expect.stringMatching(/only the start of "a.csv"/),
    });
    expect(model.sent(0)).toMatch(/é\\n\[Cut: /);
    expect(Buffer.byteLength(model.sent(0)) / 4).toBeLessThan(6500);
    const long = await api.chat({
      messages: asking(inline('a.pdf', 'application/pdf', pdf(Array(20).fill('quince')))),
    });
    expect(noticesIn(long.steps).join()).toMatch(/only the text of "a.pdf"/);
    expect(model.sent(1)).toContain('quince');
  });

  test('is cut again until it fits, where the provider counts more than was estimated', async () => {
    const overflow = "This model's maximum context length is 8000 tokens.";
    const { api, model } = await world(refusing((sent) => sent.length > 12_000, overflow));
    const { steps } = await api.chat({ messages: asking(inline('a.csv', 'text/csv', rows(20_000))) });
    expect(model.sent(-1)).toContain('17,row');
    expect(noticesIn(steps)).toHaveLength(1);
  });

  test("of a file's text counts as its run's, which waits until the node has room", async () => {
    const held = gate();
    const script = ({ body }) => ({ text: 'ok', hold: body.messages[0].content.includes('a.csv') && held.opened });
    const { api, model } = await world(script, { env: { MAX_BYTES_PER_NODE: String(16 * MB) } });
    const { id } = (await upload(api, 'a.csv', rows(200_000))).body;
    const streams = await Promise.all(Array.from({ length: 20 }, () => api.open({ messages: asking(byId(id)) })));
    await expect.poll(() => model.requests.length).toBeGreaterThan(9);
    // Small runs still go, and give the others every chance to.
    for (let small = 0; small < 5; small++) await api.chat();
    expect(model.requests.length - 5).toBeLessThan(15);
    held.open();
    for (const stream of streams) await stream.end();
    expect(model.requests).toHaveLength(25);
  });

  test('of a request is bounded: earlier images give way together', async () => {
    const { api, model } = await world();
    const counts = [];
    for (let at = 0; at < 4; at++) {
      const { id } = (await upload(api, `${at}.png`, Buffer.concat([png(at), Buffer.alloc(7 * MB)]))).body;
      await api.chat({ conversation_id: 'c', messages: asking(byId(id)) });
      counts.push(
        model.requests
          .pop()
          .body.messages.flatMap(({ content }) => content)
          .filter((part) => part.image_url).length,
      );
    }
    expect(counts).toEqual([1, 2, 1, 2]);
  });
});

test("{{file:ID}} gives a tool the whole text of one of the owner's files", async () => {
  const { tool, calls } = spyTool('work');
  const model = await scriptedModel([]);
  const api = await serve(model, { tools: [tool], models: { 'chat/m': { contextWindow: 4000 } } });
  const text = 'word '.repeat(100_000);
  const ids = [(await upload(api, 'a.txt', text)).body.id, (await upload(api, 'b.png', png())).body.id, 'none'];
  model.script = [{ calls: ids.map((id) => call('work', { text: `{{file:${id}}}` })) }, { text: 'ok' }];
  const { messages } = await api.chat({ references: true, messages: asking(byId(ids[0])) });
  expect(model.sent(0)).toContain(`{{file:${ids[0]}}}`);
  expect(calls.map(({ args }) => args.text === text)).toEqual([true]);
  expect(messages.slice(2, 4).map(({ content }) => content)).toEqual([
    expect.stringContaining('"b.png" has no text'),
    expect.stringContaining('There is no file "none"'),
  ]);
});

describe('no attachment of another protocol ends its chat', () => {
  const csv = dataUrl('text/csv', 'quince,4');
  const bare = csv.split(',')[1];
  const ui = (url, mediaType = 'application/pdf') => ({ type: 'file', mediaType, filename: 'a', url });
  const bodies = {
    '/ai-sdk/chat': {
      id: 'chat',
      messages: [
        {
          role: 'user',
          parts: [
            ui(csv.replace(/.{4}$/, '\n$&')),
            ui('https://files.example/a'),
            ui('blob:x', 'image/png'),
            ui('data:;base64,***'),
            ui(''),
          ],
        },
      ],
    },
    '/ag-ui': {
      threadId: 't',
      runId: 'r',
      messages: [
        {
          role: 'user',
          content: [
            { type: 'binary', mimeType: 'text/csv', data: bare },
            { type: 'binary', mimeType: 'image/png', id: 'elsewhere' },
            { type: 'audio', source: { type: 'data', mimeType: 'audio/wav', value: base64(noise(999)) } },
            { type: 'video', source: { type: 'url', value: 'https://files.example/a' } },
          ],
        },
      ],
    },
    '/v1/chat/completions': {
      model: 'chat/m',
      messages: [
        ...asking(
          { type: 'file', file: { filename: 'a.csv', file_data: bare } },
          { type: 'file', file: { file_id: 'file-of-openai' } },
          { type: 'input_audio', input_audio: { format: 'wav', data: base64(noise(999)) } },
          { type: 'image_url', image_url: { url: '/relative.png' } },
        ),
        { role: 'user', content: 'And?' },
      ],
    },
  };

  test.each(Object.keys(bodies))('%s', async (path) => {
    const { api, model } = await world([{ text: 'Answered' }]);
    expect(JSON.stringify((await api.post(path, bodies[path])).body)).toContain('Answered');
    expect(model.sent(0)).toContain('quince,4');
    expect(model.sent(0).match(/was left out/g)).toHaveLength(path === '/ai-sdk/chat' ? 4 : 3);
  });

  const image = dataUrl('image/png', png());
  const hi = { role: 'user', content: 'Hi' };
  const completing = (...messages) => ({ model: 'chat/m', messages: [...messages, hi] });
  const said = { role: 'user', parts: [{ type: 'text', text: 'Hi' }] };
  const binary = { type: 'binary', mimeType: 'text/csv', data: bare };
  test.each([
    ['/v1/chat/completions', 'an answer', completing(hi, { role: 'assistant', content: [picture(png())] })],
    ['/v1/chat/completions', 'instructions', completing({ role: 'system', content: [picture(png())] })],
    ['/v1/chat/completions', 'a video', completing(...asking({ type: 'video_url', video_url: { url: 'https://a/' } }))],
    ['/v1/chat/completions', 'a name alone', completing(...asking({ type: 'file', file: { filename: 'a' } }))],
    ['/ai-sdk/chat', 'instructions', { id: 'c', messages: [{ role: 'system', parts: [ui(image)] }, said] }],
    ['/ag-ui', 'instructions', { threadId: 't', runId: 'r', messages: [{ role: 'system', content: [binary] }, hi] }],
  ])('%s, with %s', async (path, _, body) => {
    const { api, model } = await world([{ text: 'Answered' }]);
    expect(JSON.stringify((await api.post(path, body)).body)).toContain('Answered');
    expect(model.sent(0)).toContain('was left out');
  });

  test('and an image that is a bare string is an image', async () => {
    const { api, model } = await world();
    await api.post('/v1/chat/completions', completing(...asking({ type: 'image_url', image_url: image })));
    expect(model.sent(0)).toContain(image);
  });

  test("and an upload's id may stand where an address does", async () => {
    const { api, model } = await world();
    const { id } = (await upload(api, 'a.csv', 'quince,4')).body;
    const content = [
      { type: 'binary', mimeType: 'text/csv', id },
      { type: 'document', source: { type: 'url', value: id } },
    ];
    await api.post('/ag-ui', { threadId: 't', runId: 'r', messages: [{ role: 'user', content }] });
    await api.post('/ai-sdk/chat', { id: 'c', messages: [{ role: 'user', parts: [ui(id)] }] });
    expect([0, 1].map((at) => model.sent(at).match(/quince/g)?.length)).toEqual([2, 1]);
  });
});
