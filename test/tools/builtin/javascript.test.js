import { expect, test } from 'vitest';
import { withTool } from '../../helpers/tool-calls.js';

const sandbox = (env) => withTool('run_javascript', env);

test.each([
  ['console.log("a", 1, { b: [2] }); 6 * 7', 'a 1 {"b":[2]}\n42'],
  ['const n = await Promise.resolve(2); n ** 3', '8'],
  ['(async () => "héllo 🌍")()', 'héllo 🌍'],
  ['const n = await 3;\nreturn n + 1 // the answer', '4'],
  ['[2n ** 64n, new Set([1]), new Map([["a", NaN]]), null]', '["18446744073709551616",[1],[["a","NaN"]],null]'],
  ['let unused = 1', 'The code ran, with no output and no value.'],
  ['const depth = (n) => (n ? 1 + depth(n - 1) : 0); depth(2000)', '2000'],
  ['new Set([typeof process, typeof require, typeof fetch, typeof std, typeof os])', '["undefined"]'],
])('%s', async (code, content) => {
  const { use } = await sandbox();
  expect(await use({ code })).toMatchObject({ content, success: true });
});

test.each([
  ['console.log("before");\nnull.x', /^before\nTypeError: .*\n.*code\.js:2/],
  ['let = = 1', /SyntaxError/],
  ['await Promise.reject("no")', /^no$/],
  ['new Promise(() => {})', /never settles/],
  ['await import("node:fs")', /could not load module/],
  ['const f = () => f() + 1; f()', /stack overflow/],
  ['JSON.parse("[".repeat(1e6))', /stack/],
  ['const all = []; for (;;) all.push(new Array(1e5).fill(1))', /out of memory: it may use 64 MB/],
  ['let list; for (;;) list = { list }', /out of memory/],
])('%s fails', async (code, message) => {
  const { use } = await sandbox();
  expect(await use({ code })).toMatchObject({ content: expect.stringMatching(message), success: false });
});

test.each([
  'for (;;) try { for (;;); } catch {}',
  'for (;;) await 0',
  '({ get endless() { for (;;); } })',
  '/(a+)+$/.test("a".repeat(60) + "b")',
])('%s is stopped, and its output kept', async (code) => {
  const { use } = await sandbox({ JAVASCRIPT_TIMEOUT_MS: '300' });
  const { content } = await use({ code: `console.log("begun"); ${code}` });
  expect(content).toBe('begun\nThe code was stopped: it ran for more than 300 ms.');
});

test('a loop inside the engine, which QuickJS cannot interrupt, is stopped too', async () => {
  const { use } = await sandbox({ JAVASCRIPT_TIMEOUT_MS: '100' });
  const { content } = await use({ code: '"a".repeat(1e7).indexOf("a".repeat(1e5) + "b")' });
  expect(content).toContain('more than 100 ms');
});

test('long output is cut, and the value still follows', async () => {
  const { use } = await sandbox();
  const { content } = await use({ code: 'for (let n = 0; n < 1e4; n++) console.log("line", n); "end"' });
  expect(content).toMatch(/^line 0\n.{23990,24000}\n\[Cut at 24000 characters.\]\nend$/s);
});

test('calls wait for a worker, and share nothing', async () => {
  const { useAll } = await sandbox({ JAVASCRIPT_WORKERS: '1' });
  const code = 'globalThis.calls = (globalThis.calls ?? 0) + 1';
  const results = await useAll({ code }, { code }, { code });
  expect(results.map(({ content }) => content)).toEqual(['1', '1', '1']);
});

test('endless loops delay no other stream, and a cancel frees their worker', async () => {
  const { api, start, use } = await sandbox({ JAVASCRIPT_WORKERS: '1', JAVASCRIPT_TIMEOUT_MS: '600000' });
  const looping = await start({ code: 'for (;;);' }, { code: 'for (;;);' });
  await looping.untilStep((step) => step.type === 'tool_call' && step.status !== 'streaming');
  for (let chats = 0; chats < 20; chats++) await api.chat();
  expect(looping.steps.filter((step) => step.type === 'tool_result')).toEqual([]);

  await api.cancel(looping.runId);
  await looping.closed;
  expect((await use({ code: '1 + 1' })).content).toBe('2');
});
