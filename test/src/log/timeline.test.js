import { expect, test } from 'vitest';
import { timelineOf } from '../../../src/log/timeline.ts';
import { attempt, start, stateAfter } from '../../helpers/log.js';

function typesAfter(entries, status) {
  const state = stateAfter(start(), []);
  const logged = entries.map((entry) => ({ ...entry, at: state.createdAt + entry.at }));
  return timelineOf(state, logged, status).map(({ type }) => type);
}

const lasting = (durationMs) => ({ ...attempt(), durationMs });

// A call's start is worked out from its duration, which is rounded, and was taken a little before its entry.
test.each([0, 9, 10, 11])('a model call of %i ms comes before its hosted tool', (durationMs) => {
  const entries = [
    { type: 'hosted.opened', id: 'a', name: 'web', at: 10 },
    { type: 'model.finished', attempt: lasting(durationMs), finish: 'stop', at: 20 },
  ];
  expect(typesAfter(entries, 'done')).toEqual(['model_call', 'tool_call']);
});

test('a model call that is under way comes before its hosted tool', () => {
  const entries = [{ type: 'hosted.opened', id: 'a', name: 'web', at: 0 }];
  expect(typesAfter(entries, 'running')).toEqual(['model_call', 'tool_call']);
});

test.each([9, 10, 11])('a summary of %i ms comes before its compaction', (durationMs) => {
  const entries = [
    { type: 'summary.attempted', attempt: lasting(durationMs), at: 10 },
    { type: 'notice', code: 'compacted', content: 'Summarised', at: 10 },
  ];
  expect(typesAfter(entries, 'done')).toEqual(['model_call', 'compaction']);
});
