// Every address here, refused or not, is that of a server which the test itself started on loopback.

import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { testClock } from '../../helpers/clock.js';
import { until } from '../../helpers/stream.js';
import { runCalls, withTool } from '../../helpers/tool-calls.js';
import { call } from '../../helpers/tools.js';
import { answer, redirect, site } from '../../helpers/web-server.js';

async function browsing(routes, env) {
  const web = await site(routes);
  const tool = await withTool('web_fetch', { WEB_FETCH_ALLOW: '127.0.0.1', ...env });
  return { ...tool, web, read: (...paths) => tool.use({ urls: paths.map((path) => web.url + path) }) };
}

const latin1 = (text) => Buffer.from(text, 'latin1');

test('a page is its main content as Markdown, with links from where the redirects ended', async () => {
  const page = `<!doctype html><title>Tea &amp; cake</title><style>p{}</style><header>Banner</header>
    <main><nav>Menu</nav><h1>Tea</h1><script>track()</script><p hidden>Secret</p>
    <p>See <a href="cake">cake</a>.<img src="data:image/png;base64,AAAA"></p><pre>a  b</pre>
    <table><tr><th>Kind<th>Price<tr><td><b>A|B</b><td>3</table></main>`;
  const { read, web } = await browsing({
    '/old': (response) =>
      response.socket.end(
        'HTTP/1.1 301 Moved\r\nlocation: /menu/thé\r\ncontent-length: 0\r\nconnection: close\r\n\r\n',
      ),
    '/menu/th%C3%A9': answer(page),
  });
  expect((await read('/old')).content.split('\n\n')).toEqual([
    `URL: ${web.url}/menu/th%C3%A9\nTitle: Tea & cake`,
    '# Tea',
    `See [cake](${web.url}/menu/cake).`,
    '```\na  b\n```',
    '| Kind | Price |\n| --- | --- |\n| **A\\|B** | 3 |',
  ]);
});

test.each([
  ['the header', latin1('<meta charset=utf-8>\x93\xfa\x96\x7b'), 'text/html; charset="Shift_JIS"', '日本'],
  [
    'a meta tag',
    latin1('<meta http-equiv=content-type content="text/html; charset=koi8-r">\xc4\xc1'),
    'text/html',
    'да',
  ],
  ['a byte-order mark', Buffer.from('\ufeff<p>żółw', 'utf16le'), 'text/html; charset=latin1', 'żółw'],
  ['an XML declaration', latin1('<?xml version="1.0" encoding="koi8-r"?>\xc4\xc1'), 'application/rss+xml', '?>да'],
  ['a guess', latin1('\x93caf\xe9\x94 \x80'), 'text/plain', '“café” €'],
  ['a guess, where only the end is not ASCII', `${'Tea. '.repeat(60_000)}café`, 'text/plain', 'café'],
  ['a guess, for a page that declares none', '<p>żółw', 'text/html', 'żółw'],
  ['a guess, for an old page that declares none', latin1('<p>Gr\xfc\xdfe'), 'text/html', 'Grüße'],
  ['a guess, and no tag that JSON quotes', '"<meta charset=koi8-r>żółw"', 'application/json', 'żółw"'],
  ['a guess, where the type says nothing', 'żółw', 'application/octet-stream', 'żółw'],
  ['a guess, when the label is unknown', 'café', 'text/plain; charset=nonsense', 'café'],
])('the character set comes from %s', async (_, body, type, text) => {
  const { read } = await browsing({ '/': answer(body, type) });
  expect((await read('/')).content.slice(-text.length)).toBe(text);
});

test('text stays as it is, binary is described, and failures spoil nothing', async () => {
  const { read, web } = await browsing({
    '/data': answer('{"a_b": "<b>"}', 'application/json'),
    '/paper': answer('%PDF-1.7', 'application/pdf'),
    '/blob': answer('\0\0\0', 'application/octet-stream'),
    '/loop': redirect('/loop'),
  });
  const result = await read('/data', '/paper', '/blob', '/loop', '/missing');
  expect(result.success).toBe(true);
  expect(result.content.replaceAll(web.url, '').split('\n\n---\n\n')).toEqual([
    'URL: /data\n{"a_b": "<b>"}',
    'URL: /paper\n[A binary file (application/pdf, 8 bytes). It cannot be read as text.]',
    'URL: /blob\n[A binary file (application/octet-stream, 3 bytes). It cannot be read as text.]',
    'URL: /loop\nFailed: There were more than 5 redirects.',
    'URL: /missing\nFailed: The server answered 404.',
  ]);
});

test('a long page leaves the model room for the next', async () => {
  const { read, model } = await browsing({
    '/long': answer('word '.repeat(100_000), 'text/plain'),
    '/short': answer('The last page', 'text/plain'),
  });
  await read('/long', '/short');
  expect(model.sent(-1)).toContain('The last page');
});

describe('reading on', () => {
  const numbers = (count) => Array.from({ length: count }, (_, at) => at);
  const lastRead = (model) => JSON.parse(`"${/"(URL: (?:\\.|[^"\\])*)"/.exec(model.sent(-1))[1]}"`);

  /** What the model reads, part by part, when it does as each part says. */
  async function partsOf(routes) {
    const { use, web, model } = await browsing(routes);
    const parts = [];
    for (let start = 0; start >= 0; start = Number(/"start": (\d+)\.\]$/.exec(parts.at(-1))?.[1] ?? -1)) {
      await use({ urls: [web.url], start });
      parts.push(lastRead(model));
    }
    return { parts, web };
  }

  test('gives each row once, under its headings, for one download', async () => {
    const rows = numbers(3000).map((at) => `<tr><td>Town number ${at}<td>${at}000 people in all`);
    const { parts, web } = await partsOf({ '/': answer(`<table><tr><th>Town<th>People${rows.join('')}</table>`) });
    expect(parts.map((part) => part.includes('| Town | People |\n| --- | --- |\n| Town number'))).toEqual([
      true,
      true,
      true,
    ]);
    expect(parts.join('\n').match(/^\| Town number.*/gm)).toEqual(
      numbers(3000).map((at) => `| Town number ${at} | ${at}000 people in all |`),
    );
    expect(web.requests).toHaveLength(1);
  });

  test("follows the tool's own limit", async () => {
    const text = numbers(2000).join(' ');
    const web = await site({ '/': answer(text, 'text/plain') });
    const env = { BUILTIN_TOOLS: 'web_fetch', WEB_FETCH_ALLOW: '127.0.0.1' };
    const config = { env, toolPolicy: { web_fetch: { maxResultChars: 2000 } } };
    const { model } = await runCalls(config, [call('web_fetch', { urls: [web.url], start: 3000 })]);
    const [, last, start] = /(\d+)\n\n\[Cut.*"start": (\d+)/.exec(lastRead(model));
    expect(lastRead(model).length).toBeLessThan(2100);
    expect(text.slice(Number(start)).split(' ')[0]).toBe(String(Number(last) + 1));
  });

  test('repeats the first line of a CSV file', async () => {
    const { parts } = await partsOf({ '/': answer(`town,people\n${'Alby,900\n'.repeat(7000)}`, 'text/csv') });
    expect(parts[1]).toMatch(/\]\n\ntown,people\nAlby,900\n/);
  });

  test.each([
    ['👩🏽‍🚀', 9000],
    ['12345.678;x', 6000],
  ])('never cuts within %s', async (unit, count) => {
    const { parts } = await partsOf({ '/': answer(unit.repeat(count), 'text/plain; charset=utf-8') });
    const bodies = parts.map((part) => part.split('\n').find((line) => line.includes(unit)));
    expect(bodies.join('')).toBe(unit.repeat(count));
    expect(bodies.map((body) => body.replaceAll(unit, '').replace(/12345\.678|[;x]/g, ''))).toEqual(['', '']);
  });

  test('works for one of several pages, and says when the page is no longer kept', async () => {
    const clock = testClock();
    const text = numbers(20_000).join('\n');
    const { use, read, web } = await browsing({ '/a': answer(text, 'text/plain'), '/b': answer('B', 'text/plain') });
    const [, last, start] = /(\d+)\n\n\[Cut.*"start": (\d+)/.exec((await read('/a', '/b')).content);
    const readOn = async (from) => (await use({ urls: [`${web.url}/a`], start: Number(from) })).content;
    expect(await readOn(start)).toContain(`/a\n[From character ${start} of ${text.length}.]\n\n${Number(last) + 1}\n`);
    expect(await readOn(text.length)).toContain('past the end');
    clock.advance(16 * 60_000);
    expect(await readOn(start)).toContain('fetched again');
  });

  test('numbered links leave room for the text, and can be followed', async () => {
    const paragraphs = numbers(1000).map(
      (at) => `<p>See <a href="/wiki/A_subject_with_a_long_name_${at}">part ${at}</a>.`,
    );
    const routes = { '/': answer(paragraphs.join('')), '/wiki/A_subject_with_a_long_name_999': answer('Found') };
    const { use, web, model } = await browsing(routes);
    await use({ urls: [web.url] });
    expect(lastRead(model)).toContain(`See [part 999][1000].\n\n[1]: ${web.url}/wiki/A_subject_with_a_long_name_0\n`);
    expect((await use({ urls: [web.url], link: 1000 })).content).toMatch(/name_999\nFound$/);
    expect((await use({ urls: [web.url], link: 1001 })).content).toContain('has 1000 numbered links');
    expect(await use({ urls: [web.url, web.url], link: 1 })).toMatchObject({ code: 'invalid_arguments' });
    expect(web.requests).toHaveLength(2);
  });
});

test('the size limit counts decompressed bytes, and ends the download', async () => {
  let closed = false;
  const endless = (response) => {
    response.on('close', () => {
      closed = true;
    });
    response.writeHead(200, { 'content-encoding': 'gzip' }).write(gzipSync('é'.repeat(10_000_000)));
  };
  const { read, web } = await browsing({ '/': endless }, { WEB_FETCH_MAX_BYTES: '100001' });
  const { content } = await read('/');
  expect(content).toBe(`URL: ${web.url}/\n[Only the first 100001 bytes were read.]\n\n${'é'.repeat(50_000)}`);
  await until(() => closed);
});

test('a page that never ends fails alone', async () => {
  const routes = { '/slow': (response) => response.write('a'), '/quick': answer('Here', 'text/plain') };
  const { read } = await browsing(routes, { WEB_FETCH_TIMEOUT_MS: '1000' });
  // The first page that is read loads the decoder, which would use up the second on a busy machine.
  await read('/quick');
  expect((await read('/slow', '/quick')).content).toMatch(/took more than 1000 ms.*Here$/s);
});

test('a large page is converted', async () => {
  const section = '<section><h2>Part</h2><p>Some <b>bold</b> words and <a href="/x">a link</a>.</p></section>';
  const { read } = await browsing({ '/': answer(`${section.repeat(5000)}<p>The end`) });
  expect((await read('/')).content).toContain('The end');
});

test('a hostile page delays no other stream', async () => {
  const clock = testClock();
  const { api, start, web } = await browsing({ '/': answer('<div>'.repeat(400_000)) });
  const reading = await start({ urls: [web.url] });
  await until(() => web.requests.length);
  for (let chats = 0; chats < 20; chats++) await api.chat();
  expect(reading.steps.filter((step) => step.type === 'tool_result')).toEqual([]);
  clock.advance(10_000);
  const { steps } = await reading.end();
  expect(steps.find((step) => step.type === 'tool_result').content).toContain('too deeply nested');
});

test.each(['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'])(
  'by default %s is refused before any connection',
  async (host) => {
    const { use, web } = await browsing({}, { WEB_FETCH_ALLOW: '' });
    const result = await use({ urls: [`http://${host}:${web.port}`, `https://${host}:${web.port}`] });
    expect(result.success).toBe(false);
    expect(result.content.match(/is not a public address/g)).toHaveLength(2);
    expect(web.connections).toBe(0);
  },
);

test('a redirect is judged like the first address', async () => {
  const inner = await site({});
  const { use, web } = await browsing({ '/': redirect(inner.url) }, { WEB_FETCH_ALLOW: 'localhost' });
  const { content } = await use({ urls: [`http://localhost:${web.port}`] });
  expect(content).toContain('127.0.0.1 is not a public address');
  expect([web.requests.length, inner.connections]).toEqual([1, 0]);
});

test('only plain web addresses are fetched', async () => {
  const { use, web } = await browsing({ '/': redirect('data:text/plain,hello') });
  const { content } = await use({ urls: [web.url, 'not an address', web.url.replace('//', '//me:pw@')] });
  expect(content).toMatch(/Only http.*Only http.*user name or password/s);
});
