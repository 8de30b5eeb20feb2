// `npm run bench:postgres`: how many runs a second one PostgreSQL carries. docs/internals/benchmark.md has the method.

import { readFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { startPostgres } from '../test/helpers/postgres-server.js';
import { stepstream } from './contestants/stepstream.js';
import { chat } from './harness/client.js';
import { repeat } from './harness/measurements.js';
import { median, sum } from './harness/numbers.js';
import { describeMachine, markdownTable, threeDigits } from './harness/report.js';
import { startContestant, startServer } from './harness/server-process.js';

const CLIENTS = 64;
const ROUNDS = 3;
const ROUND_MS = 3000;
const WARM_UP_MS = 6000;
const MICROSECONDS_PER_TICK = 10_000;
const KINDS = [
  { title: 'An answer of 30 deltas', script: { deltas: 30 } },
  { title: 'Two tools, then that answer', script: { deltas: 30, toolRounds: 1 } },
];
const FIGURES = ['Runs a second', 'CPU per run: nodes (µs)', 'CPU per run: PostgreSQL (µs)'];

const provider = await startServer(new URL('./provider/server.js', import.meta.url));
const postgres = await startPostgres();
const rows = [];
for (const count of [1, 2]) {
  const setup = { providerUrl: provider.url, env: { DATABASE_URL: await postgres.createDatabase() } };
  const nodes = [];
  while (nodes.length < count)
    nodes.push({ ...(await startContestant(stepstream, setup)), agent: new Agent({ keepAlive: true }) });
  await measure(nodes, KINDS.at(-1), WARM_UP_MS);
  for (const kind of KINDS) {
    const rounds = [];
    while (rounds.length < ROUNDS) rounds.push(await measure(nodes, kind, ROUND_MS));
    const medians = FIGURES.map((_, at) => threeDigits.format(median(rounds.map((figures) => figures[at]))));
    rows.push([kind.title, count, ...medians]);
  }
  await Promise.all(nodes.map((node) => node.stop()));
}
await Promise.all([provider.stop(), postgres.stop()]);
console.log(markdownTable(['Run', 'Nodes', ...FIGURES], ['---', '---:', ...FIGURES.map(() => '---:')], rows));
console.log(`\n${describeMachine()}`);

async function measure(nodes, { script }, withinMs) {
  const before = await readings(nodes);
  const load = { clients: CLIENTS, runs: Number.POSITIVE_INFINITY, withinMs };
  const runs = await repeat(load, (n) => chat(nodes[n % nodes.length], { script }));
  const [ms, ofNodes, ofPostgres] = (await readings(nodes)).map((value, at) => value - before[at]);
  return [(runs * 1000) / ms, ofNodes / runs, ofPostgres / runs];
}

async function readings(nodes) {
  const ofNodes = sum(await Promise.all(nodes.map((node) => node.cpuMicroseconds())));
  return [performance.now(), ofNodes, sum(postgres.processes().flatMap(ticksOf)) * MICROSECONDS_PER_TICK];
}

/** User and system time, of the process and of its children that have ended. See proc(5). */
function ticksOf(pid) {
  return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15).map(Number);
}
