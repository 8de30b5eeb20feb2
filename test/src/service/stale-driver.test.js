import { expect, test } from 'vitest';
import { storeOfAnotherNode } from '../../helpers/other-node.js';
import { world } from '../../helpers/world.js';

test('a node that has lost a run unawares asks a reader who is further on to come again', async () => {
  const { url, store } = await storeOfAnotherNode();
  const { api } = await world([{ text: 'Wait', end: 'hang' }], { env: { DATABASE_URL: url } });
  const stream = await api.open();
  await stream.untilStep(({ type }) => type === 'text');
  const { runId } = stream;
  const follow = async () => {
    const { status, body } = await api.with({ 'last-event-id': `${runId}:3` }).request('GET', `/runs/${runId}/events`);
    return [status, body.error.code];
  };
  expect(await follow()).toEqual([400, 'invalid_request']);

  const { rows } = await store.runs.readLog(runId, 0);
  await store.runs.append({ runId, epoch: 1, row: rows.length, entries: [{ type: 'run.recovered', at: 0 }] });
  expect(await follow()).toEqual([503, 'handed_over']);
});
