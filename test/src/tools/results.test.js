import { describe, expect, test } from 'vitest';
import { OutcomeUnknown, toolResult } from '../../../app/index.ts';
import { cut, wasCut } from '../../../src/tools/result.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { png } from '../../helpers/documents.js';
import { upload } from '../../helpers/files.js';
import { PROTOCOLS, user, watchedWorld } from '../../helpers/guards.js';
import { resultsIn, until } from '../../helpers/stream.js';
import { call, never, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const SCRIPT = [{ calls: [call('work')] }, { text: 'ok' }];
const SOURCES = [{ title: 'Returns', url: 'https://example.com/returns' }, { title: 'Handbook' }];
const CSV = { name: 'orders.csv', type: 'text/csv', data: 'id\n7\n' };
const RICH = { content: { found: 2 }, images: [{ type: 'image/png', data: png() }], files: [CSV], sources: SOURCES };

async function withTool(behave, { env, ...policy } = {}) {
  const { tool, calls } = spyTool('work', { behave, ...policy });
  return { ...(await watchedWorld(SCRIPT, { tools: [tool], env })), calls };
}

describe('toolResult', () => {
  test('gives the model its content and images, and the caller files and sources too', async () => {
    const { api, model } = await withTool(() => toolResult(RICH));
    const { run_id, steps, sources } = await api.chat({ conversation_id: 'c' });
    const [result] = resultsIn(steps);
    expect(result).toMatchObject({
      content: '{"found":2}',
      images: [expect.stringMatching(/^data:image\/png/)],
      sources: SOURCES,
    });
    expect([result.files, sources]).toEqual([
      [{ id: expect.any(String), name: 'orders.csv', type: 'text/csv', size: 5 }],
      SOURCES,
    ]);
    const [{ id }] = result.files;
    expect([await api.get(`/files/${id}/content`), model.sent(1)]).toEqual([
      CSV.data,
      expect.stringMatching(`orders.csv.*${id}.*iVBOR`),
    ]);
    const byIds = resultsIn((await api.get(`/runs/${run_id}?files=ids`)).steps)[0];
    expect(byIds.files.map(({ type }) => type)).toEqual(['image/png', 'text/csv']);
    await api.request('DELETE', '/conversations/c');
    expect((await api.request('GET', `/files/${id}`)).status).toBe(404);
  });

  test.each(Object.keys(PROTOCOLS))('%s has its sources', async (path) => {
    const { api } = await withTool(() => toolResult({ content: 'Found', sources: SOURCES }));
    expect((await api.post(path, PROTOCOLS[path]([user('Hello')]))).body).toContain(SOURCES[0].url);
  });

  test("a hidden tool's files and sources are hidden", async () => {
    const { api } = await withTool(() => toolResult(RICH), { visibility: 'name' });
    expect(JSON.stringify([await api.chat(), await api.get('/files')])).not.toMatch(/orders|Returns/);
  });

  test('a file that is too large is left out, and the result says so', async () => {
    const files = [{ name: 'big.bin', data: new Uint8Array(2000) }, CSV];
    const { api } = await withTool(() => toolResult({ content: 'Done', files }), { env: { MAX_FILE_BYTES: '1024' } });
    expect(resultsIn((await api.chat()).steps)).toMatchObject([
      { content: expect.stringContaining('Files left out: 1'), files: [{ name: CSV.name }] },
    ]);
  });

  test.each([
    [{ contents: 'x' }, 'The nearest is "content"'],
    [{ files: [{ name: 'a' }] }, 'files[0].data'],
    [{ sources: [{ url: ' JavaScript:alert(1)' }] }, 'must not be a script'],
    [{ sources: [{}] }, 'needs a title'],
  ])('%j is refused', (parts, words) => {
    expect(() => toolResult(parts)).toThrow(words);
  });
});

describe("a tool's context", () => {
  test("has its run, and reads its owner's files alone", async () => {
    const keys = { ann: 'a'.repeat(32), bob: 'b'.repeat(32) };
    const read = async (_, { files, metadata }) => {
      const file = await files.read(metadata.file);
      return { ...file, data: file.data.toString() };
    };
    const { api, model, calls } = await withTool(read, { env: { API_KEYS: `ann:${keys.ann},bob:${keys.bob}` } });
    model.script = [...SCRIPT, ...SCRIPT];
    const as = (owner) => api.with({ authorization: `Bearer ${keys[owner]}` });
    const { body: file } = await upload(as('ann'), 'a.txt', 'Hello');
    const request = { conversation_id: 'c', metadata: { file: file.id } };
    const [own, other] = [await as('ann').chat(request), await as('bob').chat(request)];
    expect(calls[0].context).toMatchObject({ runId: own.run_id, conversationId: 'c' });
    expect(JSON.parse(resultsIn(own.steps)[0].content)).toEqual({ ...file, data: 'Hello', text: 'Hello' });
    expect(resultsIn(other.steps)[0].content).toContain('There is no file');
  });

  test.each([
    ['a cancel', 'cancelled', 'AbortError', ({ api, runId }) => api.cancel(runId)],
    ["the tool's timeout", 'timeout', 'TimeoutError', ({ clock }) => clock.advance(2 * MINUTE)],
    [
      "the run's timeout",
      'timeout',
      'AbortError',
      ({ clock }) => clock.advance(2 * MINUTE),
      { timeout_ms: MINUTE / 2 },
    ],
    ['a shutdown', 'handed_over', 'AbortError', ({ api }) => api.close()],
  ])('tells %s by its code', async (_, code, name, stop, request) => {
    const clock = testClock();
    const { api, calls } = await withTool(never, { repeatable: true });
    const { runId } = await api.open(request);
    await until(() => calls.length > 0);
    await stop({ api, runId, clock });
    const { reason } = calls[0].context.signal;
    expect([reason.code, reason.name, reason instanceof DOMException]).toEqual([code, name, true]);
  });

  test("has the server's secrets blanked out of its progress", async () => {
    const { api } = await withTool((_, { progress }) => progress('With sk-test-0123456789'));
    expect((await api.chat()).steps[0].progress.message).toMatch(/^With (?!sk-test)/);
  });
});

test('OutcomeUnknown says that the call may have run', async () => {
  const { api } = await withTool(() => Promise.reject(new OutcomeUnknown('No reply.')));
  expect(resultsIn((await api.chat()).steps)).toMatchObject([{ code: 'outcome_unknown', may_have_run: true }]);
});

test("a tool's exception is logged with its stack, which the caller does not get", async () => {
  const { api, logged } = await withTool(function chargeTheCard() {
    throw new TypeError('No such card');
  });
  const done = await api.chat();
  expect(logged('tool failed')).toMatchObject([
    {
      run_id: done.run_id,
      tool: 'work',
      err: { stack: expect.stringMatching(/TypeError: No such card\s+at chargeTheCard/) },
    },
  ]);
  expect(JSON.stringify(done)).not.toContain('chargeTheCard');
});

/** Two tools run in one turn. In the next, the model passes each result to a third by reference. */
async function passOnInLaterTurn(first, second) {
  const save = spyTool('save');
  const tools = [spyTool('first', { behave: first }), spyTool('second', { behave: second }), save];
  const passOn = (id) => call('save', { text: `{{result:${id}}}` });
  const { api } = await world(
    [
      { calls: [call('first', {}, 'c1'), call('second', {}, 'c2')] },
      { text: 'ok' },
      { calls: [passOn('c1'), passOn('c2')] },
      { text: 'ok' },
    ],
    { tools: tools.map(({ tool }) => tool) },
  );
  await api.chat({ conversation_id: 'c' });
  const { steps } = await api.chat({ conversation_id: 'c', references: true });
  return { save, steps };
}

test('a result that only reads like a failure can be passed on by reference, in a later turn too', async () => {
  const line = 'Error (failed): a line of the log that was asked for';
  const fail = () => Promise.reject(new Error('No'));
  const { save } = await passOnInLaterTurn(() => line, fail);
  expect(save.calls.map(({ args }) => args)).toEqual([{ text: line }]);
});

test('a result that was cut is not passed on by reference, whatever notes follow the cut', async () => {
  const long = 'x'.repeat(60_000);
  const withFile = () => toolResult({ content: long, files: [CSV] });
  const { save, steps } = await passOnInLaterTurn(() => long, withFile);
  expect(save.calls).toHaveLength(0);
  expect(JSON.stringify(resultsIn(steps)).match(/is no longer at hand/g)).toHaveLength(2);
});

test.each([
  ['cut', cut('x'.repeat(20), 10), true],
  ['whole', 'x'.repeat(10), false],
])("a %s result is known as such before an approver's arguments that are cut too", (_, result, expected) => {
  expect(wasCut(`${result}\n[The approver changed the arguments to ${cut('{"text":"a long one"}', 10)}]`)).toBe(
    expected,
  );
});
