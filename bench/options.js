import { parseArgs } from 'node:util';
import { contestants } from './contestants/index.js';
import { stepstream } from './contestants/stepstream.js';
import { workloads } from './workloads.js';

const MAX_ROUNDS = 50;
const namesOf = (items) => items.map(({ name }) => name).join(',');

export const USAGE = `Usage: npm run bench -- [options]

  --workloads    any of ${namesOf(workloads)}
  --contestants  any of ${namesOf(contestants)}; ratios are of the first to the others
  --rounds       measured rounds, from 1 to ${MAX_ROUNDS} (default 5)
  --cpu-prof     write Stepstream's CPU profile to bench/profiles/WORKLOAD.cpuprofile`;

export function parseOptions(args) {
  const { values } = parseArgs({
    args,
    options: {
      workloads: { type: 'string', default: namesOf(workloads) },
      contestants: { type: 'string', default: namesOf(contestants) },
      rounds: { type: 'string', default: '5' },
      'cpu-prof': { type: 'boolean', default: false },
    },
  });
  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1 || rounds > MAX_ROUNDS) {
    throw new Error(`Cannot run ${values.rounds} rounds`);
  }
  return {
    workloads: pick(workloads, values.workloads),
    contestants: pick(contestants, values.contestants),
    rounds,
    profiled: values['cpu-prof'] ? stepstream : undefined,
  };
}

function pick(items, names) {
  return [...new Set(names.split(','))].map((name) => {
    const item = items.find((candidate) => candidate.name === name);
    if (!item) throw new Error(`Unknown name "${name}"`);
    return item;
  });
}
