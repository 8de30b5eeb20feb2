import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Feeds } from '../../../src/live/feeds.ts';
import { Journal } from '../../../src/live/journal.ts';
import { Reader } from '../../../src/live/reader.ts';
import { isWaiting, openCalls } from '../../../src/log/calls.ts';
import { openStore } from '../../../src/store/store.ts';
import { newId } from '../../../src/support/ids.ts';
import { Memory } from '../../../src/support/memory.ts';
import { ALWAYS_START, attempt, finishes, hears, start, waits } from '../../helpers/log.js';
import { stepsAfter } from '../../helpers/stream.js';

/** The entries that a driver could append to a run in this state. */
function possibleEntries(state, text) {
  const [call] = openCalls(state);
  const anyTime = [
    { type: 'notice', code: 'retry', content: text },
    { type: 'run.recovered' },
    hears({ type: 'steer', messages: [{ role: 'user', content: text }] }),
  ];
  if (call) {
    const { step } = call;
    const untouched = [waits(step), { type: 'call.rewritten', step, arguments: JSON.stringify({ text }) }];
    return [
      ...anyTime,
      finishes(step),
      { type: 'call.finished', step, result: { content: text, code: 'timeout', mayHaveRun: true, images: undefined } },
      ...(isWaiting(call)
        ? [hears({ type: 'answer', step, reply: { type: 'approved', arguments: '{}' }, by: text })]
        : [...untouched, { type: 'call.started', step, repeatable: true, inheritedKey: undefined }]),
    ];
  }
  const open = state.answer.steps.filter((step) => state.steps[step].status === 'streaming');
  const ended = attempt(open.map((step) => ({ step, content: text })));
  const opening = [
    { type: 'text.opened', kind: 'text' },
    { type: 'call.opened', id: `call_${state.steps.length}`, name: 'work', hidden: text.length % 2 ? true : undefined },
  ];
  if (open.length > 0) {
    return [
      ...anyTime,
      ...opening,
      { type: 'model.finished', attempt: ended, finish: 'stop', state: { provider: 'a', data: text } },
      { type: 'model.finished', attempt: ended, finish: 'length', state: undefined },
      { type: 'model.stopped', attempt: ended },
      { type: 'model.discarded', attempt: ended },
    ];
  }
  return [
    ...anyTime,
    ...opening,
    ...opening,
    hears({ type: 'undo' }),
    { type: 'messages.joined' },
    { type: 'model.switched', model: 'b/m', failed: true },
    { type: 'context.overflowed', window: 2000 },
    { type: 'history.compacted', replacement: [{ role: 'user', content: text }], keeps: 1 },
    { type: 'output.rejected', problems: text },
  ];
}

const move = fc.record({
  choice: fc.nat(),
  text: fc.oneof(fc.string({ unit: 'binary', maxLength: 5 }), fc.constantFrom('\0', '\ud83c', '{}')),
  commits: fc.boolean(),
});

test('a run that is read back from the store, at once or row by row, is the run that was written', async () => {
  const store = await openStore('sqlite::memory:', 10_000);
  onTestFinished(() => store.close());
  const seen = new Set();
  const memory = new Memory(2 ** 30);

  const property = fc.asyncProperty(fc.array(move, { maxLength: 60, size: 'max' }), async (moves) => {
    const [id, first] = [newId(), start({ references: true })];
    await store.runs.create({ id, node: 'node', start: first, reserves: 0 }, ALWAYS_START);
    const [driver, follower] = [new Feeds(store, memory), new Feeds(store, memory)];
    const live = driver.adopt(id, first);
    live.startDriving();
    const journal = new Journal(live, { store: store.runs, epoch: 1, patienceMs: 0, hasCompany() {}, onFailure() {} });
    const reader = await follower.use(id, (feed) => new Reader(feed, {}));
    const events = [];

    for (const { choice, text, commits } of [...moves, { choice: 0, text: 'The end', commits: true }]) {
      const entries = possibleEntries(live.state, text);
      const entry = entries[choice % entries.length];
      seen.add(entry.type);
      journal.append(entry);
      if (!commits) continue;
      await journal.commit();
      await follower.refresh(follower.peek(id));
      for (let event = reader.next(); event; event = reader.next()) events.push(event);
    }

    expect(await new Feeds(store, memory).use(id, ({ state }) => state)).toEqual(live.state);
    expect(follower.peek(id).state).toEqual(live.state);
    expect(stepsAfter(events)).toEqual(live.steps());
  });
  await fc.assert(property, { seed: 11, numRuns: 150 });
  expect(seen.size).toBe(17);
});
