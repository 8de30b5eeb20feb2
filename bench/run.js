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

/** What goes under the tables: who was skipped, and what failed. */
const notes = [];

function note(text) {
  console.error(text);
  notes.push(text);
}

/** Only a failure of Stepstream's own makes the benchmark fail, and even then the rest is measured. */
function noteFailure(what, error, isOwn = true) {
  note(`${what}: ${(error.cause?.message ?? error.message).split('\n')[0].slice(0, 200)}`);
  if (isOwn) process.exitCode = 1;
}

function isReady({ title, unavailable, install }) {
  try {
    if (unavailable) throw new Error(unavailable);
    install?.();
    return true;
  } catch ({ message }) {
    note(`${title} is skipped: ${message}.`);
    return false;
  }
}

/** Runs the cases one by one, and prints the table of those that did not fail. */
async function section(cases, run, format) {
  const results = [];
  for (const each of cases) {
    const startedAt = performance.now();
    try {
      results.push(await run(each));
    } catch (error) {
      console.error(error);
      noteFailure(`The case \`${each.name}\` failed`, error);
    }
    console.error(`${each.name} took ${Math.round((performance.now() - startedAt) / 1000)} s.`);
  }
  if (results.length > 0) console.log(`\n${format(results)}`);
}

async function compare(workload, contestants) {
  const rounds = Math.min(workload.isLong ? options.longRounds : options.rounds, workload.maxRounds ?? Infinity);
  const result = await runWorkload(workload, { ...setup, contestants, rounds });
  for (const { contestant, error } of result.failures)
    noteFailure(`${contestant.title} failed \`${workload.name}\``, error, contestant.entry === stepstream.entry);
  return result;
}

async function measureFiles(kind) {
  const rounds = [];
  while (rounds.length < options.longRounds) rounds.push(await runFilesCase(kind, setup));
  return rounds;
}

async function simulateBill({ vendor, pace }) {
  const bill = await runCacheCase(vendor, pace);
  if (!bill.reportsBill && !bill.mayUnderstate)
    noteFailure(bill.title, new Error('`usage.cost` differs from the simulated bill.'));
  return bill;
}

const contestants = options.workloads.length > 0 ? options.contestants.filter(isReady) : [];
const routes = [{ ...stepstream, title: '`/chat`' }, ...options.protocols];
const bills = paces.flatMap((pace) => options.vendors.map((vendor) => ({ name: vendor.name, vendor, pace })));
const provider = await startServer(new URL('./provider/server.js', import.meta.url));
const setup = { ...options, providerUrl: provider.url };

await section(
  options.workloads,
  (workload) => compare(workload, contestants),
  (results) => formatComparison(results, contestants),
);
await section(
  options.protocols.length > 0 ? perDelta : [],
  (workload) => compare(workload, routes),
  (results) => formatProtocols(results, routes),
);
await section(
  options.scalingCases,
  (scalingCase) => runScalingCase(scalingCase, setup),
  (rows) => formatScaling(rows.flat()),
);
await section(options.fileKinds, measureFiles, formatFiles);
await section(bills, simulateBill, formatBills);
await provider.stop();
console.log(`\n${[describeMachine(), ...notes].join('\n\n')}`);
