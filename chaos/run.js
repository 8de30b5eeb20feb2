// Puts runs through nginx and three nodes while things break. docs/internals/chaos.md has the method.
import { setTimeout as sleep } from 'node:timers/promises';
import { check, sum } from './checks.js';
import { Client } from './client.js';
import { LEASE_MS, startCluster } from './cluster.js';
import { causeFaults } from './faults.js';
import { measureLag, measureTakeover, measureWrites } from './measure.js';
import { readOptions } from './options.js';
import { startReceiver, startRenderer } from './outside.js';
import { randomFor } from './random.js';
import { DAMAGE } from './sabotage.js';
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
// Only now, so that the measurements are of a server without webhooks.
const receiver = await startReceiver(randomFor(seed, 'receiver'));
await cluster.sendWebhooksTo(receiver);
const callbacks = startRenderer(cluster, seed);
const before = { ids: new Set((await storedRuns()).map(({ id }) => id)), charged: await chargedTokens() };

const clients = await runUnderFaults();
await untilOutboxIsEmpty();
if (DAMAGE[sabotage]) await cluster.query(DAMAGE[sabotage]);
await inParallel(clients, async (client) => {
  client.stored = client.runId && (await readTree(client.runId, client.headers));
});
const facts = {
  effects: cluster.effects(),
  callbacks,
  rows: (await storedRuns()).filter(({ id }) => !before.ids.has(id)),
  charged: (await chargedTokens()) - before.charged,
  webhooks: receiver.attempts.slice(sabotage === 'drop-webhooks' ? options.clients : 0),
  nodes: cluster.nodes,
};
process.exit(report(check(clients, facts)) ? 0 : 1);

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

/** A run, with the children that its calls name. */
async function readTree(id, headers) {
  const run = await (await fetch(`${cluster.nodes[0].url}/runs/${id}`, { headers })).json();
  const calls = run.steps?.filter((step) => step.type === 'tool_call' && step.run_id && !step.parent_step_id) ?? [];
  return { ...run, children: await Promise.all(calls.map(({ run_id }) => readTree(run_id, headers))) };
}

function storedRuns() {
  return cluster.query(`SELECT id, parent_run_id AS parent, status,
    (SELECT count(*)::int FROM log, jsonb_array_elements(entries::jsonb) AS entry
     WHERE run_id = runs.id AND entry->>'type' = 'run.ended') AS endings FROM runs`);
}

async function chargedTokens() {
  return (await cluster.query('SELECT coalesce(sum(tokens), 0)::int AS tokens FROM daily_usage'))[0].tokens;
}

/** An attempt whose outcome was lost in a restart of the database is made again only after a minute. */
async function untilOutboxIsEmpty() {
  for (;;) {
    const waiting = await cluster.query('SELECT run_id, attempts, node FROM webhooks WHERE due_at IS NOT NULL');
    if (waiting.length === 0) return;
    if (deadline.aborted) return console.log('Time ran out with webhooks still to deliver. Raise --seconds.', waiting);
    await sleep(200);
  }
}

function report(findings) {
  const stepsOf = (run) => (run?.steps ? [...run.steps, ...run.children.flatMap(stepsOf)] : []);
  const stepsWith = (code) => sum(clients, ({ stored }) => stepsOf(stored).filter((step) => step.code === code).length);
  console.log('Effects:', {
    trees: sum(clients, ({ plan }) => Number(plan.kind === 'tree')),
    'cancelled trees': sum(clients, ({ stored }) => Number(stored?.status === 'cancelled')),
    'child runs': facts.rows.filter(({ parent }) => parent).length,
    callbacks: callbacks.size,
    webhooks: new Set(receiver.attempts.map(({ id }) => id)).size,
    'webhook attempts': receiver.attempts.length,
    requests: sum(clients, ({ requests }) => requests),
    'dropped connections': sum(clients, ({ drops }) => drops),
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
