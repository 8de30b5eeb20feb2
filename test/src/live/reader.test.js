import { describe, expect, test } from 'vitest';
import { Feed } from '../../../src/live/feed.ts';
import { Reader } from '../../../src/live/reader.ts';
import { apply } from '../../../src/log/fold.ts';
import { MEGABYTE, Memory } from '../../../src/support/memory.ts';
import { start } from '../../helpers/log.js';

describe('a client that has read a row on another node before its driver has heard that it is stored', () => {
  function readerAhead() {
    const feed = new Feed('run', start(), new Memory(MEGABYTE), { forget() {}, onFollowed() {} });
    feed.startDriving();
    const append = (entry) => apply(feed.state, { ...entry, at: 0 });
    append({ type: 'text.opened', kind: 'thinking' });
    feed.commit(1);
    append({ type: 'text.closed', step: 0, content: 'Hm.' });
    append({ type: 'text.opened', kind: 'text' });
    return { feed, reader: new Reader(feed, { after: 3 }) };
  }

  test('is not sent a step as open that it has seen close, and goes on with the one that is open', () => {
    const { feed, reader } = readerAhead();
    expect(reader.next()).toBeUndefined();
    feed.commit(3);
    expect(reader.next().data.step).toMatchObject({ index: 1, status: 'streaming' });
    feed.openDraft(1).push('So');
    expect([reader.next().data.step, reader.next()]).toMatchObject([{ index: 1, delta: 'So' }, undefined]);
  });

  test('is let go if the driver loses the run first', () => {
    const { feed, reader } = readerAhead();
    feed.break();
    expect([reader.next(), reader.finished]).toEqual([undefined, true]);
  });
});
