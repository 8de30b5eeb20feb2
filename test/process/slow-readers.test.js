import { once } from 'node:events';
import { get } from 'node:http';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { Stream, until } from '../helpers/stream.js';
import { gate } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

test('readers that stop reading hold no copy of a 50 MB answer, and slow nobody', { timeout: 120_000 }, async () => {
  const readersAreIn = gate();
  const piece = 'x'.repeat(50_000);
  const model = await scriptedModel(async () => {
    await readersAreIn.opened;
    return { text: Array(1000).fill(piece) };
  });
  const prelude = `process.on('SIGUSR2', () => { gc(); gc(); const { heapUsed, external } = process.memoryUsage(); console.log('held', heapUsed + external); });`;
  const api = await installation(model, { prelude, env: { LEASE_MS: '60000', MAX_ANSWER_CHARS: '60000000' } }).start({
    nodeArgs: ['--expose-gc'],
  });
  const eager = await api.open();
  const stalled = await Promise.all(
    Array.from({ length: 10 }, async () => (await once(get(`${api.url}/runs/${eager.runId}/events`), 'response'))[0]),
  );
  readersAreIn.open();
  expect((await eager.end()).content).toHaveLength(50_000_000);

  api.process.child.kill('SIGUSR2');
  const [, held] = await until(() => /held (\d+)/.exec(api.process.output));
  // The run itself holds its answer. A copy for each reader would be 500 MB more.
  expect(Number(held)).toBeLessThan(200e6);
  const late = new Stream({ headers: new Headers(), body: Readable.toWeb(stalled[0]) });
  expect((await late.end()).steps[0].content).toHaveLength(50_000_000);
  for (const response of stalled) response.destroy();
});
