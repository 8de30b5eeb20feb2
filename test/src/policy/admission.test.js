import { expect, test } from 'vitest';
import { admissionRule } from '../../../src/policy/admission.ts';

const NO_QUOTAS = { runsPerMinute: 0, concurrentRuns: 0, tokensPerDay: 0 };
const ACTIVE = { id: 'A', status: 'running', kind: 'chat', unfinished: ['B', 'A'] };
const labelled = (...ids) => ids.map((id) => ({ id, status: 'running', reserved: 30 }));

function judged({ input = [{ role: 'user', content: 'Hi' }], ...request }, facts, quotas) {
  try {
    return admissionRule({ input, ...request }, { ...NO_QUOTAS, ...quotas }).judge({ lacksParent: false, ...facts });
  } catch ({ code, details }) {
    return { code, ...details };
  }
}

// biome-ignore format: a row for each case
test.each([
  ['an idle conversation starts a run', { ifBusy: 'steer' }, {}, { placement: { type: 'start' } }],
  ['a missing parent is refused', { parentId: 'x' }, { lacksParent: true }, { code: 'invalid_request' }],
  ['a busy one refuses by default', {}, { active: ACTIVE }, { code: 'conversation_busy', active_run_id: 'A' }],
  ['queue waits', { ifBusy: 'queue' }, { active: { ...ACTIVE, unfinished: Array(32).fill('B') } }, { placement: { type: 'queue', cancels: [] } }],
  ['unless 32 wait already', { ifBusy: 'queue' }, { active: { ...ACTIVE, unfinished: Array(33).fill('B') } }, { code: 'conversation_busy', active_run_id: 'A' }],
  ['interrupt cancels all ahead', { ifBusy: 'interrupt' }, { active: ACTIVE }, { placement: { type: 'queue', cancels: ['B', 'A'] } }],
  ['steer joins', { ifBusy: 'steer' }, { active: ACTIVE }, { placement: { type: 'steer', runId: 'A' } }],
  ['but queues behind a compaction', { ifBusy: 'steer' }, { active: { ...ACTIVE, kind: 'compaction' } }, { placement: { type: 'queue', cancels: [] } }],
  ['a compaction does not bring a deleted conversation back', { onlyCompacts: true }, { lacksConversation: true }, { code: 'not_found' }],
  ['a label cancels the runs that share it', {}, { labelled: labelled('B', 'A') }, { placement: { type: 'start', cancels: ['B', 'A'] } }],
  ['and waits for them in their conversation', {}, { active: ACTIVE, labelled: labelled('B', 'A') }, { placement: { type: 'queue', cancels: ['B', 'A'] } }],
  ['unless another run is there too', {}, { active: ACTIVE, labelled: labelled('A') }, { code: 'conversation_busy', active_run_id: 'A' }],
  ['steering takes only user messages', { ifBusy: 'steer', input: [{ role: 'system', content: 'x' }] }, { active: ACTIVE }, { code: 'invalid_request' }],
])('%s', (_, request, facts, verdict) => {
  expect(judged(request, facts)).toEqual(verdict);
});

const minute = { start: 0, runs: 2, now: 15_000 };
const standing = { tokensUsed: 60, tokensReserved: 30, activeRuns: 2, resetsAt: 115_000 };
const limited = (retry_after) => ({ code: 'limit_reached', retry_after });

// biome-ignore format: a row for each case
test.each([
  ['a run is counted in its minute', {}, {}, { runsPerMinute: 3 }, { minute: { start: 0, runs: 3 } }],
  ['a full minute refuses until it is over', {}, {}, { runsPerMinute: 2 }, limited(45)],
  ['and then another begins', {}, { minute: { ...minute, now: 60_000 } }, { runsPerMinute: 2 }, { minute: { start: 60_000, runs: 1 } }],
  ['also when the clock has been set back', {}, { minute: { ...minute, now: -3_600_000 } }, { runsPerMinute: 2 }, { minute: { start: -3_600_000, runs: 1 } }],
  ['spent tokens refuse until midnight', {}, {}, { tokensPerDay: 60 }, limited(100)],
  ['reserved ones for a moment', {}, {}, { tokensPerDay: 90 }, limited(1)],
  ['what is reserved for the worst case refuses nobody', {}, { standing: { ...standing, tokensReserved: 256_000 } }, { tokensPerDay: 9000 }, { placement: { type: 'start' } }],
  ['unless usual calls would need it all', {}, { standing: { ...standing, tokensReserved: 256_000 } }, { tokensPerDay: 8000 }, limited(1)],
  ['one token left is enough', {}, {}, { tokensPerDay: 91 }, { placement: { type: 'start' } }],
  ['runs at once are limited', {}, {}, { concurrentRuns: 2 }, limited(1)],
  ['a run frees what the one with its label held', {}, { labelled: labelled('A') }, { concurrentRuns: 2, tokensPerDay: 90 }, { placement: { type: 'start' } }],
  ['but a paused one held no place', {}, { labelled: [{ id: 'A', status: 'paused', reserved: 0 }] }, { concurrentRuns: 2 }, limited(1)],
  ['steering adds no run', { ifBusy: 'steer' }, { active: ACTIVE }, { concurrentRuns: 2 }, { placement: { type: 'steer' } }],
  ['nor does replacing one that is going', { ifBusy: 'interrupt' }, { active: ACTIVE }, { concurrentRuns: 2 }, { placement: { type: 'queue' } }],
  ['but replacing a paused one does', { ifBusy: 'interrupt' }, { active: { ...ACTIVE, status: 'paused' } }, { concurrentRuns: 2 }, limited(1)],
])('%s', (_, request, facts, quotas, verdict) => {
  expect(judged(request, { minute, standing, ...facts }, quotas)).toMatchObject(verdict);
});
