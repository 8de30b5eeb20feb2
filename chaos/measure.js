import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from './client.js';
import { apply, eventsOf } from './events.js';
import { randomFor } from './random.js';
import { TOOLS_OF } from './workload.js';

const RUNS_AT_ONCE = 20;
const times = (length, work) => Promise.all(Array.from({ length }, (_, n) => work(n)));

/** Starts a run on one node and follows it on another, with no nginx between. */
async function openOnTwo({ headers }, driver, other, message) {
  const near = await fetch(`${driver.url}/chat`, { method: 'POST', headers, body: JSON.stringify({ message }) });
  const far = await fetch(`${other.url}/runs/${near.headers.get('x-run-id')}/events`, { headers });
  return { near, far };
}

/** When a reader had how much of the text. */
async function arrivals(response) {
  const steps = [];
  const seen = [];
  for await (const { data } of eventsOf(response)) {
    if (!data.step) break;
    apply(steps, data.step);
    seen.push({ at: performance.now(), chars: steps[0].content.length });
  }
  return seen;
}

/** For each event on the driving node, how many ms later a reader on another node had the same text. */
export async function measureLag(cluster) {
  const lags = await times(RUNS_AT_ONCE, async (n) => {
    const { near, far } = await openOnTwo(cluster, cluster.nodes[0], cluster.nodes[1], `long ${n}`);
    const [here, there] = await Promise.all([arrivals(near), arrivals(far)]);
    return here.map(({ at, chars }) => there.find((seen) => seen.chars >= chars).at - at);
  });
  return lags.flat();
}

/** Kills each node in turn. For each of its runs, the ms until a reader elsewhere is told of the recovery. */
export async function measureTakeover(cluster) {
  const delays = [];
  for (const [at, victim] of cluster.nodes.entries()) {
    const other = cluster.nodes.at(at - 1);
    const runs = await times(RUNS_AT_ONCE, (n) => openOnTwo(cluster, victim, other, `stall ${at}.${n}`));
    await sleep(1000);
    const killedAt = performance.now();
    await victim.stop('SIGKILL');
    await times(RUNS_AT_ONCE, async (n) => {
      for await (const { data } of eventsOf(runs[n].far))
        if (data.step?.code === 'recovered') delays.push(performance.now() - killedAt);
    });
    await victim.start();
  }
  return delays;
}

/** What a run of each kind costs PostgreSQL. The nodes' lease renewals in that time are counted in. */
export async function measureWrites(cluster, deadline) {
  const runs = 50;
  const counters = async () => {
    const [row] = await cluster.query(`SELECT pg_snapshot_xmax(pg_current_snapshot())::text AS transactions,
      pg_current_wal_insert_lsn() - '0/0' AS bytes, (SELECT count(*) FROM log) AS rows`);
    return row;
  };
  const costs = {};
  for (const kind of Object.keys(TOOLS_OF)) {
    const before = await counters();
    await times(runs, (n) => {
      const name = `${kind} measured-${n}`;
      const plan = { name, user: name, approve: true, conversation: kind === 'conversation' ? name : undefined };
      return new Client(cluster, plan, { random: randomFor(0, name) }).run(deadline);
    });
    const after = await counters();
    costs[kind] = Object.fromEntries(Object.keys(after).map((key) => [key, (after[key] - before[key]) / runs]));
  }
  return costs;
}
