import { describe, expect, test } from 'vitest';
import { decide } from '../../../src/loop/decide.ts';
import { ProviderError } from '../../../src/model/provider.ts';
import { attempt, calls, finishes, hears, says, start, stateAfter, waits } from '../../helpers/log.js';

const modelOf = (id) => ({ id, name: 'm', provider: { name: id.split('/')[0] } });

function factsWith({ gone = [], resting = [], earlier = [], crashes = 0 } = {}) {
  return {
    crashes,
    earlier,
    tools: { get: () => undefined },
    models: { find: (id) => (gone.includes(id) ? undefined : modelOf(id)) },
    health: { isResting: (provider) => resting.includes(provider) },
  };
}

const ends = (reason) => ({ type: 'end', outcome: { reason } });
const fails = (code) => ({ type: 'fail', failure: { code } });
const CALL_MODEL = { type: 'call_model', model: { id: 'a/m' } };
const ROUND = [...calls(), finishes()];
const CANCEL = hears({ type: 'cancel' });
const STEER = hears({ type: 'steer', messages: [{ role: 'user', content: 'Wait' }] });
const SCHEMA = { responseSchema: { type: 'integer' } };
const wrong = (step) => [...says('x', { step }), { type: 'output.rejected', problems: 'no integer' }];
const SUMMARY = { type: 'history.compacted', replacement: [{ role: 'user', content: 'In short' }], keeps: 1 };

const LONG = [
  { role: 'user', content: 'word '.repeat(4000) },
  { role: 'assistant', content: 'Yes' },
  { role: 'user', content: 'And?' },
];

// biome-ignore format: a row for each case
test.each([
  ['a new run asks the model', {}, [], CALL_MODEL],
  ['an answer ends it', {}, says('Hi'), ends('stop')],
  ['a blank answer is empty', {}, says(' '), ends('empty')],
  ['a cut answer says so', {}, says('Hi', { finish: 'length' }), ends('length')],
  ['calls are run', {}, calls(), { type: 'run_tools' }],
  ['their results go to the model', {}, ROUND, CALL_MODEL],
  ['a call that waits is a pause', {}, [...calls(), waits()], { type: 'pause' }],
  ['an approved call is run', {}, [...calls(), waits(), hears({ type: 'answer', step: 0, reply: { type: 'approved' } })], { type: 'run_tools' }],
  ['a cancel first gives open calls a result', {}, [...calls(), CANCEL], { type: 'skip_calls', code: 'cancelled' }],
  ['and then ends the run', {}, [...ROUND, CANCEL], ends('cancelled')],
  ['a whole answer stands against a late cancel', {}, [...says('Hi'), CANCEL], ends('stop')],
  ['the calls of a refusal do not run', {}, calls({ finish: 'refusal' }), { type: 'skip_calls', code: 'not_run' }],
  ['nor do calls with tools off', { toolChoice: 'none' }, calls(), { type: 'skip_calls', code: 'not_run' }],
  ['nor those of the last iteration', { maxIterations: 1 }, calls(), { type: 'skip_calls', code: 'not_run' }],
  ['the cap is an error', { maxIterations: 1 }, ROUND, { type: 'end', outcome: { failure: { code: 'max_iterations' } } }],
  ['unless an answer was asked for', { maxIterations: 1, onMaxIterations: 'answer' }, ROUND, ends('max_iterations')],
  ['spent tokens end the run', { maxTotalTokens: 15 }, ROUND, ends('budget')],
  ['step mode pauses after a round', { stepMode: true }, ROUND, { type: 'pause' }],
  ['until it is resumed', { stepMode: true }, [...ROUND, hears({ type: 'resume' })], CALL_MODEL],
  ['or steered', { stepMode: true }, [...ROUND, STEER], { type: 'join_messages' }],
  ['an undo leaves a pause', { stepMode: true }, [...ROUND, hears({ type: 'undo' })], { type: 'pause' }],
  ['a message joins even a run that is stopping', {}, [STEER, CANCEL], { type: 'join_messages' }],
  ['and is answered even at the cap', { maxIterations: 1 }, [...says('Hi'), STEER, { type: 'messages.joined' }], CALL_MODEL],
  ['an answer under a schema is checked', SCHEMA, says('7'), { type: 'check_output' }],
  ['a right one ends the run', SCHEMA, [...says('7'), { type: 'output.accepted' }], ends('stop')],
  ['two wrong ones are asked for again', SCHEMA, [0, 1].flatMap(wrong), CALL_MODEL],
  ['the third is a failure', SCHEMA, [0, 1, 2].flatMap(wrong), fails('invalid_output')],
  ['a long prompt is compacted first', { input: LONG, compactAtTokens: 1000 }, [], { type: 'compact', plan: { keeps: 2 } }],
  ['but not again once that has failed', { input: LONG, compactAtTokens: 1000 }, [{ type: 'summary.failed' }], CALL_MODEL],
  ['an overflow is compacted whatever the estimate', { input: LONG }, [{ type: 'context.overflowed', window: 100_000 }], { type: 'compact' }],
])('%s', (_, spec, entries, action) => {
  const state = stateAfter(start(spec), entries);
  const before = structuredClone(state);
  expect(decide(state, factsWith())).toMatchObject(action);
  expect(state).toEqual(before);
});

describe('the choice of a model', () => {
  const state = stateAfter(start({ fallbackModels: ['b/m'] }), []);
  const toB = { type: 'switch_model', model: { id: 'b/m' }, failed: false };

  test.each([
    [{ resting: ['a'] }, toB],
    [{ gone: ['a/m'] }, toB],
    [{ resting: ['a', 'b'] }, CALL_MODEL],
    [{ gone: ['a/m', 'b/m'] }, fails('provider_rejected')],
  ])('with %o', (world, action) => {
    expect(decide(state, factsWith(world))).toMatchObject(action);
  });
});

test.each([
  ['five crashes are borne', 5, CALL_MODEL],
  ['the sixth is not', 6, fails('internal')],
])('%s', (_, crashes, action) => {
  expect(decide(stateAfter(start(), []), factsWith({ crashes }))).toMatchObject(action);
});

describe('after a failed call', () => {
  const FALLBACK = { fallbackModels: ['b/m'] };
  const PICTURED = [
    { role: 'user', content: [{ type: 'image_url', image_url: { url: 'https://a.example/a' } }] },
    ...LONG.slice(1),
  ];
  const overflow = new ProviderError('context_overflow', 'Too long', { contextWindow: 3000 });
  const rejected = new ProviderError('provider_rejected', 'No');

  // biome-ignore format: a row for each case
  test.each([
    ['the run fails', {}, [], rejected, fails('provider_rejected')],
    ['or falls back', FALLBACK, [], rejected, { type: 'switch_model', model: { id: 'b/m' }, failed: true }],
    ['but never to a model that has failed', FALLBACK, [{ type: 'model.switched', model: 'b/m', failed: true }], rejected, fails('provider_rejected')],
    ['an overflow shrinks the prompt, before any fallback', { ...FALLBACK, input: LONG }, [], overflow, { type: 'shrink_prompt', window: 3000 }],
    ['only once', { input: LONG }, [{ type: 'context.overflowed', window: 3000 }], overflow, fails('context_overflow')],
    ['and only if there is something to take out', {}, [], overflow, fails('context_overflow')],
    ['older attachments are dropped', { input: PICTURED }, [], rejected, { type: 'drop_media' }],
    ['once', { input: PICTURED }, [{ type: 'media.dropped' }], rejected, fails('provider_rejected')],
  ])('%s', (_, spec, entries, error, action) => {
    const failure = { model: modelOf('a/m'), error, attempt: attempt() };
    expect(decide(stateAfter(start(spec), entries), factsWith(), failure)).toMatchObject({ ...action, attempt: failure.attempt });
  });

  test.each([
    ['a chat goes on without its summary', FALLBACK, { type: 'skip_summary' }],
    ['a compaction falls back', { ...FALLBACK, onlyCompacts: true }, { type: 'switch_model', failed: true }],
    ['or fails', { onlyCompacts: true }, fails('provider_rejected')],
  ])('%s', (_, spec, action) => {
    const failure = { model: modelOf('a/m'), error: rejected };
    expect(decide(stateAfter(start(spec), []), factsWith(), failure)).toMatchObject(action);
  });
});

test.each([
  ['summarises', LONG, [], { type: 'compact' }],
  ['then ends', LONG, [SUMMARY], ends('stop')],
  ['even if it is cancelled by then', LONG, [SUMMARY, CANCEL], ends('stop')],
  ['ends at once with nothing to summarise', LONG.slice(-1), [], ends('stop')],
])('a compaction run %s', (_, earlier, entries, action) => {
  const state = stateAfter(start({ input: [], onlyCompacts: true }), entries);
  expect(decide(state, factsWith({ earlier }))).toMatchObject(action);
});
