import { expect, test } from 'vitest';
import { StoreError } from '../../../src/store/database.ts';
import { Transactions } from '../../../src/store/transactions.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';

const lost = new StoreError('Lost.', { transient: true, cause: undefined });

// biome-ignore format: a row for each case
test.each([
  ['go on when the one ahead was only slow', MINUTE, undefined, ['fulfilled', 'fulfilled', 'fulfilled']],
  ['go on when it lost its connection at once', 0, lost, ['rejected', 'fulfilled', 'fulfilled']],
  ['do not each wait for a timeout of their own', MINUTE, lost, ['rejected', 'rejected', 'rejected']],
])('transactions in a line %s', async (_, takesMs, error, outcomes) => {
  const clock = testClock();
  const transactions = new Transactions({ forUpdate: 'FOR UPDATE', transaction: (work) => work() }, MINUTE);
  const first = async () => {
    clock.advance(takesMs);
    if (error) throw error;
  };
  const line = [first, async () => {}, async () => {}].map((work) => transactions.attempt({ row: ['runs', 'A'] }, work));
  expect((await Promise.allSettled(line)).map(({ status }) => status)).toEqual(outcomes);
});
