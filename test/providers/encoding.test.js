import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Prefix } from '../../providers/anthropic/prefix.ts';
import { BodyEncoder } from '../../providers/http/body-encoder.ts';
import { Memo } from '../../src/model/memo.ts';
import { markIntegers, stringifyExact } from '../../src/support/exact-json.ts';
import { Memory } from '../../src/support/memory.ts';
import { png } from '../helpers/documents.js';
import { picture } from '../helpers/files.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { MODELS, scriptedModel, serve, world } from '../helpers/world.js';

const LONG = 'A "long" line, café 😀\n'.repeat(1600);

// Few and alike, so that a change is often a small one.
const item = fc.oneof(
  fc.constantFrom(undefined, null, 1, '1', LONG, '\ud800', [], {}, [1], { 0: 1 }, new Date(0), new Date(1), 10n ** 20n),
  fc.constantFrom({ a: 1, b: 2 }, { b: 2, a: 1 }, { a: 1 }, { a: 1, b: undefined }, { a: [10n ** 21n] }, { toJSON: 1 }),
  fc.jsonValue({ maxDepth: 2 }),
);

/** Each list is the start of the one before, then some new items, and at times the rest of the one before. */
const lists = fc
  .array(fc.record({ keeps: fc.nat(12), added: fc.array(item, { maxLength: 3 }), hasRest: fc.boolean() }), {
    maxLength: 12,
  })
  .map((edits) => {
    let list = [];
    return edits.map(({ keeps, added, hasRest }) => {
      list = [...list.slice(0, keeps), ...added, ...(hasRest ? list.slice(keeps + added.length) : [])];
      return list;
    });
  });

test('the pieces of each body are its JSON, whatever was encoded before it', () => {
  const property = fc.property(lists, lists, item, (histories, toolLists, model) => {
    const encoder = new BodyEncoder();
    for (const [at, messages] of histories.entries()) {
      const body = structuredClone({ model, messages, absent: undefined, tools: toolLists[at] });
      expect(Buffer.concat(encoder.encode(markIntegers(body))).toString()).toBe(stringifyExact(body));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a fingerprint is the same, whatever was hashed before it', () => {
  const property = fc.property(lists, fc.infiniteStream(fc.boolean()), (histories, asks) => {
    const kept = new Prefix();
    for (const history of histories) {
      const fresh = new Prefix();
      for (const prefix of [kept, fresh]) prefix.begin('system');
      for (const content of history) {
        for (const prefix of [kept, fresh]) prefix.add(markIntegers({ content }));
        if (asks.next().value) expect(kept.fingerprint()).toBe(fresh.fingerprint());
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

const refusing = (message) => ({ status: 400, body: { error: { type: 'invalid_request_error', message } } });

const TURNS = {
  plain: { calls: [call('look')] },
  thought: { thinking: 'Hm', text: 'Let me see.', calls: [call('look'), call('look', { n: 1 })] },
  longInteger: { thinking: 'Hm', calls: [call('look', '{"id":12345678901234567890}')] },
  image: { calls: [call('shoot')] },
  // The provider's count makes the run compact.
  full: { calls: [call('look')], usage: { prompt: 150_000 } },
  noMarks: refusing('cache_control: Extra inputs are not permitted'),
  noImages: refusing('This model does not support images'),
  noTools: refusing('This model does not support tools'),
  staleThinking: refusing('Invalid signature in thinking block'),
  // The run falls back to the next model.
  down: { status: 503 },
};
const VERDICTS = [undefined, undefined, undefined, { tools: ['look'] }, { model: 'chat/cheap' }];

/** Gives each request's bytes, of a run in which these things happen. */
async function requestsOf({ model: name, turns, verdicts, cache }) {
  const model = await scriptedModel((_, n) => ({ text: 'So far, so good.', ...TURNS[turns[n]] }));
  const shot = { content: [{ type: 'image', mimeType: 'image/png', data: png().toString('base64') }] };
  const api = await serve(model, {
    env: { PROVIDER_RETRIES: '0' },
    tools: [spyTool('look').tool, spyTool('shoot', { behave: () => shot }).tool],
    hooks: { beforeModelCall: ({ iteration }) => verdicts[iteration] },
    models: { 'anthropic/*': { cache } },
    providers: { openrouter: { ...model.providers.chat, api: undefined } },
  });
  const messages = [
    { role: 'user', content: LONG.repeat(3) },
    { role: 'assistant', content: 'Read.' },
    { role: 'user', content: [{ type: 'text', text: LONG }, picture(png())] },
  ];
  const fallback_models = MODELS.filter((other) => other !== name);
  await api.post('/chat', { model: name, fallback_models, messages, system: 'Be brief.', stream: false });
  await api.close();
  // The scripted signature covers the cache marks too, so thinking is refused once they are left out.
  return [...model.requests.map(({ text }) => text), ...model.refusals.splice(0)];
}

const runs = fc.record({
  turns: fc.array(fc.constantFrom('thought', 'thought', ...Object.keys(TURNS)), { minLength: 7, maxLength: 7 }),
  verdicts: fc.array(fc.constantFrom(...VERDICTS), { minLength: 7, maxLength: 7 }),
  cache: fc.constantFrom(undefined, 'long', 'off'),
});

test.each([...MODELS, 'openrouter/claude'])('%s: a run sends what it would if it kept nothing', async (model) => {
  const sent = [];
  for (const run of fc.sample(runs, { seed: model.length, numRuns: 4 })) {
    const withMemo = await requestsOf({ ...run, model });
    const forgetful = vi.spyOn(Memo.prototype, 'get').mockImplementation((Kind) => new Kind());
    const without = await requestsOf({ ...run, model }).finally(() => forgetful.mockRestore());
    expect(withMemo, JSON.stringify(run)).toEqual(without);
    sent.push(...withMemo);
  }
  // The runs had a compaction, a file and a hook's model.
  for (const sign of ['<transcript>', png().toString('base64'), '"cheap"'])
    expect(
      sent.some((text) => text.includes(sign)),
      sign,
    ).toBe(true);
});

test.each(MODELS)('%s: a long message is encoded for the first call only, and counts as memory', async (model) => {
  const last = gate();
  const { api, model: provider } = await world([TURNS.thought, TURNS.thought, { text: 'ok', hold: last.opened }], {
    tools: [spyTool('look').tool],
  });
  const used = async () => Number(/^stepstream_held_bytes (\d+)/m.exec(await api.get('/metrics'))[1]);
  const stringify = vi.spyOn(JSON, 'stringify');
  const weigh = vi.spyOn(Memo.prototype, 'weigh');
  onTestFinished(() => vi.restoreAllMocks());
  const stream = await api.open({ model, message: LONG });
  await vi.waitUntil(() => provider.requests.length === 3);

  const [firstCall] = weigh.mock.invocationCallOrder;
  const later = stringify.mock.results.filter((_, at) => stringify.mock.invocationCallOrder[at] > firstCall);
  const encodings = later.filter(({ value }) => value?.length > LONG.length && /^\[?\{"role"/.test(value));
  // Claude's thinking is bound to a hash of the prompt, which is made once as well.
  expect(encodings.length).toBe(model === 'anthropic/m' ? 1 : 0);
  expect(await used()).toBeGreaterThan(weigh.mock.lastCall[0] + 2 * LONG.length);
  last.open();
  await stream.end();
  await expect.poll(used).toBe(0);
});

test('a memo keeps nothing that is small, or that the node may need the room of', () => {
  const memory = new Memory(4e6);
  const memo = new Memo(memory);
  const keeps = (bytes) => {
    const before = memo.get(Map);
    memo.weigh(bytes);
    return [memo.get(Map) === before, memory.used];
  };
  expect([keeps(500_000), keeps(100), keeps(1_500_000)]).toEqual([
    [true, 500_000],
    [false, 0],
    [false, 0],
  ]);
});
