import { expect, test } from 'vitest';
import { apply } from '../../../src/log/fold.ts';
import { attempt, calls, finishes, hears, says, start, stateAfter, waits } from '../../helpers/log.js';

const OPEN_TEXT = { type: 'text.opened', kind: 'text' };
const HALF = attempt([{ step: 0, content: 'Half' }]);

// Event ids count these changes. If a row here has to change, so do the ids that clients hold of stored runs.
// biome-ignore format: a row for each case
test.each([
  ['an answer', says('Hi'), ['text streaming', 'text done']],
  ['thinking that closes', [{ type: 'text.opened', kind: 'thinking' }, { type: 'text.closed', step: 0, content: 'Hm' }], ['thinking streaming', 'thinking done']],
  ['a stopped answer', [OPEN_TEXT, { type: 'model.stopped', attempt: HALF }], ['text streaming', 'text stopped']],
  ['a withdrawn answer', [OPEN_TEXT, { type: 'model.discarded', attempt: HALF }], ['text streaming', 'text discarded']],
  ['a crash in mid-answer', [OPEN_TEXT, { type: 'run.recovered' }], ['text streaming', 'text discarded']],
  ['a wrong output', [...says('x'), { type: 'output.rejected', problems: 'no' }], ['text streaming', 'text done', 'text discarded']],
  ['a notice', [{ type: 'notice', code: 'retry', content: 'Again' }], ['notice done']],
  ['a message that joins', [hears({ type: 'resume', message: 'More' }), { type: 'messages.joined' }], ['user done']],
  ['a pause and an end', [{ type: 'run.paused', expiresAt: 1 }, { type: 'run.ended', outcome: { reason: 'stop' } }], ['ending', 'ending']],
  ['what readers never see', [{ type: 'model.switched', model: 'b/m', failed: true }, { type: 'context.overflowed', window: 1 }, { type: 'media.dropped' }, { type: 'summary.attempted', attempt: attempt() }, { type: 'summary.failed' }, { type: 'history.compacted', replacement: [], keeps: 0 }, { type: 'output.accepted' }, { type: 'run.stopping', outcome: { reason: 'budget' } }], []],
])('the changes of %s', (_, entries, changes) => {
  expect(changesOf(entries)).toEqual(changes);
});

// biome-ignore format: a row for each case
test.each([
  ['runs', [{ type: 'call.started', step: 0, repeatable: false }, finishes()], ['tool_result done']],
  ['is given up while it waits', [waits(0), { type: 'run.given_up' }], ['tool_call waiting', 'tool_call stopped', 'tool_result done']],
  ['reports progress', [{ type: 'call.progressed', step: 0, progress: { progress: 1 } }], ['tool_call done']],
  ['is rewritten', [{ type: 'call.rewritten', step: 0, arguments: '{"a":1}' }], ['tool_call done']],
  ['is approved', [waits(), hears({ type: 'answer', step: 0, reply: { type: 'approved' } })], ['tool_call waiting', 'tool_call done']],
  ['is stopped while it waits', [waits(), finishes()], ['tool_call waiting', 'tool_call stopped', 'tool_result done']],
  ['is undone', [finishes(), hears({ type: 'undo' })], ['tool_result done', 'tool_call discarded', 'tool_result discarded']],
])('the changes of a call that %s', (_, entries, changes) => {
  expect(changesOf([...calls(), ...entries])).toEqual(['tool_call streaming', 'tool_call done', ...changes]);
});

function changesOf(entries) {
  return stateAfter(start(), entries).changes.map((step) => (step === 'ending' ? step : `${step.type} ${step.status}`));
}

const CRASH = { type: 'run.recovered' };
const crashesIn = (step) => [...calls({ step }), { type: 'call.started', step, repeatable: false }, CRASH];
const gives = (step, result) => ({ type: 'call.finished', step, result: { content: '', ...result } });

// biome-ignore format: a row for each case
test.each([
  ['each crash counts', [CRASH, CRASH], 2],
  ['a hand-over does not', [{ ...CRASH, handedOver: true }], 0],
  ['an answer clears them', [CRASH, ...says('Hi')], 0],
  ['but not those in a tool, nor does the result that the crash made', [...crashesIn(0), gives(0, { code: 'outcome_unknown' }), ...crashesIn(2)], 2],
  ["the tool's own result does", [...crashesIn(0), gives(0, { durationMs: 1 })], 0],
])('crashes: %s', (_, entries, crashes) => {
  expect(stateAfter(start(), entries).crashes).toBe(crashes);
});

test("finishing an answer's calls takes a few looks at the list for each, however many there are", () => {
  const steps = Array.from({ length: 1000 }, (_, step) => step);
  const opened = steps.map((step) => ({ type: 'call.opened', id: `call_${step}`, name: 'work' }));
  const state = stateAfter(start(), [...opened, { type: 'model.finished', attempt: attempt(), finish: 'stop' }]);
  const [iteration] = state.iterations;
  let looks = 0;
  iteration.calls = new Proxy(iteration.calls, { get: (list, key) => ++looks && list[key] });
  for (const step of steps) apply(state, { at: 0, ...finishes(step) });
  expect(state.messages).toHaveLength(1001);
  expect(looks / steps.length).toBeLessThan(30);
});
