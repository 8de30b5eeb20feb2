// Puts runs through nginx and three nodes while things break. docs/internals/chaos.md has the method.
import { check } from './checks.js';
import { Client } from './client.js';
import { LEASE_MS, startCluster } from './cluster.js';
import { causeFaults } from './faults.js';
import { measureLag, measureTakeover, measureWrites } from './measure.js';
import { readOptions } from './options.js';
import { randomFor } from './random.js';
import { planSessions } from './workload.js';

const DROP_SHARE = 0.3;
/** After the deadline, this is left for the checks. */
const OVERTIME_MS = 60_000;

const options = readOptions();
const { seed, sabotage } = options;
const deadline = AbortSignal.timeout(options.seconds * 1000);

// Everything that was started is stopped by a listener for `exit`.
const abandon = (why) => {
  console.error(why);
  process.exit(1);
};
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => abandon(`Stopped by ${signal}.`));
setTimeout(() => abandon('Out of time.'), options.seconds * 1000 + OVERTIME_MS);

const cluster = await startCluster(options);
if (!sabotage) await measure();
const runsBefore = await countRuns();
const clients = await runUnderFaults();
if (sabotage === 'delete-run') await cluster.query('DELETE FROM runs WHERE id = $1', clients[0].runId);
await inParallel(clients, readBack);
const storedCount = (await countRuns()) - runsBefore;
process.exit(report(check(clients, { effects: cluster.effects(), storedCount, nodes: cluster.nodes })) ? 0 : 1);

async function measure() {
  for (const [kind, { transactions, rows, bytes }] of Object.entries(await measureWrites(cluster, deadline))) {
    const kilobytes = (bytes / 1000).toFixed(1);
    console.log(`One ${kind} run: ${transactions} write transactions, ${rows} log rows, ${kilobytes} kB of WAL`);
  }
  console.log(`A reader on another node is behind by: ${spread(await measureLag(cluster))} (target: 250 ms)`);
  console.log(`A dead node's runs move after: ${spread(await measureTakeover(cluster))} (LEASE_MS: ${LEASE_MS})`);
}

async function runUnderFaults() {
  const habits = { dropShare: DROP_SHARE, forgetful: sabotage === 'skip-events' };
  const sessions = planSessions(seed, options.runs).map((plans) =>
    plans.map((plan) => new Client(cluster, plan, { ...habits, random: randomFor(seed, plan.name) })),
  );
  const startedAt = performance.now();
  const finished = new AbortController();
  const [faults] = await Promise.all([
    causeFaults(cluster, randomFor(seed, 'faults'), finished.signal),
    inParallel(sessions, async (session) => {
      for (const client of session) await client.run(deadline);
    }).then(() => finished.abort()),
  ]);
  console.log(`${options.runs} runs in ${Math.round((performance.now() - startedAt) / 1000)} s, with seed ${seed}`);
  if (deadline.aborted)
    console.log('Time ran out, so unfinished runs count as lost. On a busy machine, raise --seconds.');
  console.log('Faults:', faults);
  return sessions.flat();
}

async function readBack(client) {
  if (!client.runId) return;
  const response = await fetch(`${cluster.nodes[0].url}/runs/${client.runId}`, { headers: client.headers });
  client.stored = await response.json();
}

async function countRuns() {
  return (await cluster.query('SELECT count(*)::int FROM runs'))[0].count;
}

function report(findings) {
  const sum = (count) => clients.reduce((total, client) => total + count(client), 0);
  const stepsWith = (code) => sum(({ steps }) => steps.filter((step) => step.code === code).length);
  console.log('Effects:', {
    requests: sum(({ requests }) => requests),
    'dropped connections': sum(({ drops }) => drops),
    recoveries: stepsWith('recovered'),
    outcome_unknown: stepsWith('outcome_unknown'),
  });
  for (const [name, found] of Object.entries(findings)) {
    console.log(`${found.length === 0 ? 'ok  ' : 'FAIL'} ${name}: ${found.length}`);
    for (const example of found.slice(0, 5)) console.log(`       ${example}`);
  }
  return Object.values(findings).every((found) => found.length === 0);
}

function inParallel(items, work) {
  const queue = items.values();
  const takeTurns = async () => {
    for (const item of queue) await work(item);
  };
  return Promise.all(Array.from({ length: options.clients }, takeTurns));
}

function spread(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share) => `${Math.round(sorted[Math.floor(share * (sorted.length - 1))])} ms`;
  return `median ${at(0.5)}, 99th percentile ${at(0.99)}, most ${at(1)}, of ${sorted.length}`;
}
