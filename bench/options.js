import { parseArgs } from 'node:util';
import { vendors } from './cache/vendors.js';
import { contestants } from './contestants/index.js';
import { protocols } from './contestants/protocols.js';
import { stepstream } from './contestants/stepstream.js';
import { fileKinds } from './files/kinds.js';
import { scalingCases } from './scaling/index.js';
import { workloads } from './workloads.js';

const DEFAULT_ROUNDS = 3;
const MAX_ROUNDS = 50;
/** They would take longer than all the rest together. */
const ON_REQUEST = ['callbacks', 'flat-memory', 'million', 'million-postgres'];
const STORED_RUNS = { least: 10_000, usual: 1_000_000 };
const namesOf = (items) => items.map(({ name }) => name).join(',');

export const USAGE = `Usage: npm run bench -- [options]

  --workloads    all, or any of ${namesOf(workloads)}
  --contestants  all, or any of ${namesOf(contestants)}; ratios are of the first to the others
  --protocols    all, or any of ${namesOf(protocols)}
  --scaling      all, or any of ${namesOf(scalingCases)}
  --files        all, or any of ${namesOf(fileKinds)}
  --cache        all, or any of ${namesOf(vendors)}
  --rounds       measured rounds, from 1 to ${MAX_ROUNDS} (default ${DEFAULT_ROUNDS}, or 1 where a round is long)
  --stored-runs  the large store of million and million-postgres (default ${STORED_RUNS.usual})
  --cpu-prof     write Stepstream's CPU profile to bench/profiles/NAME.cpuprofile

--workloads and --contestants select the comparison, --protocols the table of other protocols, --scaling that of
scaling, --files that of files, and --cache the simulated bills. With none, all five run,
but for the scaling cases ${ON_REQUEST.join(', ')}.`;

export function parseOptions(args) {
  const { values } = parseArgs({
    args,
    options: {
      workloads: { type: 'string' },
      contestants: { type: 'string' },
      protocols: { type: 'string' },
      scaling: { type: 'string' },
      files: { type: 'string' },
      cache: { type: 'string' },
      rounds: { type: 'string' },
      'stored-runs': { type: 'string', default: String(STORED_RUNS.usual) },
      'cpu-prof': { type: 'boolean', default: false },
    },
  });
  const rounds = Number(values.rounds ?? DEFAULT_ROUNDS);
  if (!Number.isInteger(rounds) || rounds < 1 || rounds > MAX_ROUNDS) {
    throw new Error(`Cannot run ${values.rounds} rounds`);
  }
  const storedRuns = Number(values['stored-runs']);
  if (!Number.isInteger(storedRuns) || storedRuns <= STORED_RUNS.least) {
    throw new Error(`--stored-runs must be a whole number above ${STORED_RUNS.least}`);
  }
  const compares = values.workloads !== undefined || values.contestants !== undefined;
  const speaks = values.protocols !== undefined;
  const scales = values.scaling !== undefined;
  const bills = values.cache !== undefined;
  const attaches = values.files !== undefined;
  const runsAll = !compares && !speaks && !scales && !bills && !attaches;
  const usualCases = runsAll ? scalingCases.filter(({ name }) => !ON_REQUEST.includes(name)) : [];
  return {
    workloads: compares || runsAll ? pick(workloads, values.workloads) : [],
    protocols: speaks || runsAll ? pick(protocols, values.protocols) : [],
    scalingCases: scales ? pick(scalingCases, values.scaling) : usualCases,
    fileKinds: attaches || runsAll ? pick(fileKinds, values.files) : [],
    vendors: bills || runsAll ? pick(vendors, values.cache) : [],
    contestants: pick(contestants, values.contestants),
    rounds,
    longRounds: values.rounds === undefined ? 1 : rounds,
    storeSizes: [STORED_RUNS.least, storedRuns],
    profiled: values['cpu-prof'] ? stepstream : undefined,
  };
}

function pick(items, names = 'all') {
  if (names === 'all') return items;
  return [...new Set(names.split(','))].map((name) => {
    const item = items.find((candidate) => candidate.name === name);
    if (!item) throw new Error(`Unknown name "${name}"`);
    return item;
  });
}
