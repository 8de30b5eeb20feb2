import { sleep } from './scheduler.js';

const DAY_MS = 86_400_000;

/** Half the time, a fault waits for the node's next commit: between that and its reply is where most can go wrong. */
async function strike(world, node, action) {
  const { random, outside } = world;
  if (random.chance(0.5)) return action();
  let commits = random.whole(1, 4);
  await new Promise((resolve) => {
    node.onCommit = () => {
      if (--commits === 0) outside.after(0, resolve);
    };
    outside.after(1000, resolve);
  });
  return action();
}

/** Counts something against the nodes for a while. */
async function during(nodes, count, ms) {
  const recoveries = nodes.map((node) => node.trouble());
  if (count) for (const node of nodes) node[count]++;
  await sleep(ms);
  if (count) for (const node of nodes) node[count]--;
  for (const recover of recoveries) recover();
}

/** Each resolves when it is over. `ms` is as likely to be far shorter than a lease as longer than one. */
export const FAULTS = {
  crash: ({ node }) => node.exit(),

  shutdown: ({ node }) => node.shutDown(),

  async freeze({ world, node, ms }) {
    node.freeze();
    for (const connection of node.connections)
      world.outside.after(world.random.spread(500, 20_000), () => node.missed && connection.cut());
    await during([node], undefined, ms);
    node.thaw();
  },

  partition: ({ node, ms }) => during([node], 'partitions', ms),

  'database outage': ({ world, ms }) => during([...world.nodes], 'partitions', ms),

  'slow network': ({ node, ms }) => during([node], 'slowdowns', ms),

  'lossy network': ({ node, ms }) => during([node], 'lossy', ms),

  async 'clock jump'({ world, node, ms }) {
    const { random, store, nodes } = world;
    const jumping = random.pick([[node], [store], [store, ...nodes]]);
    // One that is never set right goes forward, or the waits that began before it would outlast the simulation.
    const isLasting = jumping.length > 1 && random.chance(0.2);
    const by = Math.round(
      isLasting ? random.spread(1000, 2 * DAY_MS) : random.pick([-1, 1]) * random.spread(100, 40_000),
    );
    world.hasJumped = true;
    if (isLasting) world.offset += by;
    for (const each of jumping) each.offset += by;
    await world.troubleAll(ms);
    if (!isLasting) for (const each of jumping) each.offset -= by;
  },

  /** SQLite's own errors: either the file cannot grow, or nothing can be written at all. */
  async 'full disk'({ world, ms }) {
    const [limit, lift] = world.random.pick([
      ['max_page_count = 1', 'max_page_count = 1000000'],
      ['query_only = ON', 'query_only = OFF'],
    ]);
    await world.store.query(`PRAGMA ${limit}`);
    await world.troubleAll(ms);
    await world.store.query(`PRAGMA ${lift}`);
  },
};

/** One fault after another, which may overlap, for as long as the clients start new work. */
export async function injectFaults(world) {
  const { random, plan } = world;
  const going = [];
  while (plan.faults.length > 0) {
    await sleep(random.fraction() * 2 * plan.faultEveryMs);
    if (world.isWindingDown) break;
    const name = random.pick(plan.faults);
    const node = random.pick(world.nodes);
    const ms = plan.leaseMs * (random.chance(0.5) ? random.spread(0.01, 1) : random.spread(0.6, 4));
    const begin = () => {
      if (node.isDead || !node.engine || (name === 'freeze' && node.missed)) return undefined;
      world.fault(name, node);
      return FAULTS[name]({ world, node, ms });
    };
    going.push(strike(world, node, begin));
  }
  await Promise.all(going);
}
