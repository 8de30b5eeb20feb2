import { expect, test } from 'vitest';
import { FAULTS } from '../../simulation/faults.js';
import { PLANTS } from '../../simulation/plants.js';
import { simulate } from '../helpers/simulation.js';

const TIMEOUT_MS = 900_000;

const traces = async (...seeds) => {
  const { output } = await simulate(...seeds.flatMap((seed) => ['--replay', seed]));
  return output.split(/^Seed \d+\n/m).slice(1);
};

/** So that a failure shows a line, and not megabytes. */
function firstDifference(trace, other) {
  const [lines, others] = [trace.split('\n'), other.split('\n')];
  const at = lines.findIndex((line, place) => line !== others[place]);
  return at === -1 ? undefined : [lines[at], others[at]];
}

test(
  'a seed gives one trace: twice in a process, after another seed, and in another process',
  async () => {
    const [first, other, again] = await traces('1', '2', '1');
    const [otherAlone] = await traces('2');
    expect(first + other).toContain('FAULT');
    expect(first + other).not.toContain('VIOLATION');
    expect([firstDifference(first, again), firstDifference(other, otherAlone)]).toEqual([undefined, undefined]);
    expect(firstDifference(first, other)).toBeDefined();
  },
  TIMEOUT_MS,
);

const EXPECTED = [
  ...Object.keys(FAULTS),
  ...['lost commit', 'lost reply to a commit', 'lost signal', 'write refused by the disk', 'refused webhook'],
  ...['provider error', 'silent provider', 'dropped reader', 'recovered run'],
  ...['turn of a conversation', 'branch', 'regenerate', 'compaction', 'steered run', 'with a broken history'],
  ...[
    'call approved',
    'call denied',
    'result from a client',
    'callback accepted',
    'child run',
    'upload',
    'with a file',
  ],
  ...['a run', 'a conversation', 'a file', 'an owner'].map((what) => `delete of ${what}`),
];

test(
  'a few thousand runs meet every fault and every kind of work, and keep every promise',
  async () => {
    const { status, output } = await simulate('--runs', '3000', '--seed', '1', '--workers', '1');
    expect(status, output).toBe(0);
    expect(EXPECTED.filter((name) => !output.includes(`  ${name}\n`))).toEqual([]);
  },
  TIMEOUT_MS,
);

/** The first seed that has a run which kills its node. */
const FIRST_SEEDS = { neighbours: '69' };

// It goes through seeds until one fails, so it depends on no seed's luck.
test.each(Object.keys(PLANTS))(
  'the check "%s" catches its plant',
  async (name) => {
    const seed = FIRST_SEEDS[name] ?? '1';
    const { status, output } = await simulate('--plant', name, '--seed', seed, '--runs', '30000', '--workers', '1');
    expect([status, output]).toEqual([1, expect.stringContaining(`breaks "${name}"`)]);
  },
  TIMEOUT_MS,
);

test(
  'a failing seed fails in the same way when it is replayed',
  async () => {
    const { output } = await simulate('--plant', 'effects', '--seed', '1', '--workers', '1');
    const [failure, seed] = /^Seed (\d+) breaks "effects".*$/m.exec(output);
    const replayed = await simulate('--plant', 'effects', '--replay', seed);
    expect([replayed.status, replayed.output.includes(failure)]).toEqual([1, true]);
  },
  TIMEOUT_MS,
);
