import { describe, expect, test } from 'vitest';
import { bundle } from '../../simulation/load.js';
import { PLANTS } from '../../simulation/plants.js';
import { PROMISES } from '../../simulation/promises.js';
import { simulate } from '../helpers/simulation.js';

test('a few hundred runs under faults keep every promise', async () => {
  const { status, output } = await simulate('--runs', '300', '--seed', '1', '--workers', '1');
  expect(status, output).toBe(0);
  for (const happened of ['call approved', 'child run', 'recovered run', 'dropped reader'])
    expect(output).toMatch(new RegExp(`\\d  ${happened}\n`));
}, 180_000);

describe('plants', () => {
  test('there is one for each check, and each still applies', async () => {
    expect(Object.keys(PLANTS)).toEqual(Object.keys(PROMISES));
    expect(await bundle(Object.values(PLANTS))).toContain('run.state.answer.none');
  });

  test.each([
    ['whose text is gone', { file: 'src/loop/drive.ts', find: 'no such code', put: '' }],
    ['whose text is there twice', { file: 'src/loop/drive.ts', find: 'run.append', put: '' }],
    ['in a file that is not simulated', { file: 'app/dev/server.ts', find: 'await import', put: '' }],
  ])('one %s is an error', async (_, plant) => {
    await expect(bundle([plant])).rejects.toThrow('A plant no longer applies');
  });
});

test.each([
  [['--runs', 'many'], '--runs cannot be "many"'],
  [['--workers', '0'], '--workers cannot be "0"'],
  [['--plant', 'tree'], 'There is no plant "tree"'],
])('%j is refused', async (args, message) => {
  expect(await simulate(...args)).toEqual({ status: 2, output: expect.stringContaining(message) });
});
