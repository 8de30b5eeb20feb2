// `npm run bench`. Progress goes to stderr and the tables to stdout; docs/internals/benchmark.md explains the method.

import { paces } from './cache/scenario.js';
import { runCacheCase } from './cache/trial.js';
import { stepstream } from './contestants/stepstream.js';
import { runFilesCase } from './files/trial.js';
import {
  describeMachine,
  formatBills,
  formatComparison,
  formatFiles,
  formatProtocols,
  formatScaling,
} from './harness/report.js';
import { runWorkload } from './harness/rounds.js';
import { startServer } from './harness/server-process.js';
import { parseOptions, USAGE } from './options.js';
import { runScalingCase } from './scaling/trial.js';
import { perDelta } from './workloads.js';

let options;
try {
  options = parseOptions(process.argv.slice(2));
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}

const wanted = options.workloads.length > 0 ? options.contestants : [];
const contestants = wanted.filter(({ unavailable }) => !unavailable);
const skipped = wanted.flatMap(({ title, unavailable }) => (unavailable ? `${title} is skipped: ${unavailable}.` : []));
for (const line of skipped) console.error(line);
for (const contestant of contestants) contestant.install?.();

const provider = await startServer(new URL('./provider/server.js', import.meta.url));
const setup = { ...options, contestants, providerUrl: provider.url };
const results = [];
const routes = [{ ...stepstream, title: '`/chat`' }, ...options.protocols];
const protocolResults = [];
const scalingRows = [];
const fileCases = [];
const bills = [];
try {
  for (const workload of options.workloads) results.push({ workload, samples: await runWorkload(workload, setup) });
  for (const workload of options.protocols.length > 0 ? perDelta : [])
    protocolResults.push({ workload, samples: await runWorkload(workload, { ...setup, contestants: routes }) });
  for (const scalingCase of options.scalingCases) scalingRows.push(...(await runScalingCase(scalingCase, setup)));
  for (const kind of options.fileKinds) {
    const rounds = [];
    while (rounds.length < options.rounds) rounds.push(await runFilesCase(kind, setup));
    fileCases.push(rounds);
  }
  for (const pace of paces) for (const vendor of options.vendors) bills.push(await runCacheCase(vendor, pace));
} finally {
  await provider.stop();
  // What was measured before a failure is still worth seeing.
  if (results.some(({ samples }) => samples.length > 0)) console.log(`\n${formatComparison(results, contestants)}`);
  if (protocolResults.length > 0) console.log(`\n${formatProtocols(protocolResults, routes)}`);
  if (scalingRows.length > 0) console.log(`\n${formatScaling(scalingRows)}`);
  if (fileCases.length > 0) console.log(`\n${formatFiles(fileCases)}`);
  if (bills.length > 0) console.log(`\n${formatBills(bills)}`);
  console.log(`\n${[describeMachine(), ...skipped].join(' ')}`);
}

if (bills.some(({ reportsBill, mayUnderstate }) => !reportsBill && !mayUnderstate)) {
  console.error('`usage.cost` differs from the simulated bill.');
  process.exitCode = 1;
}
