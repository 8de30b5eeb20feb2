import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from './cluster.js';

const FAULTS = {
  kill: (node) => node.restart('SIGKILL'),
  shutdown: (node) => node.restart('SIGTERM'),
  // Some freezes end within the lease, and most outlast it.
  async freeze(node, _, random) {
    node.signal('SIGSTOP');
    await sleep(LEASE_MS / 2 + random.below(LEASE_MS));
    node.signal('SIGCONT');
  },
  'database restart': (_, { postgres }) => postgres.restart(),
  'database crash': (_, { postgres }) => postgres.crash(),
};

/** Causes one fault after another, each kind once in every round, until told to stop. Returns their counts. */
export async function causeFaults(cluster, random, stop) {
  const counts = Object.fromEntries(Object.keys(FAULTS).map((name) => [name, 0]));
  for (;;) {
    for (const name of random.shuffle(Object.keys(FAULTS))) {
      await sleep(300 + random.below(1200));
      if (stop.aborted) return counts;
      await FAULTS[name](random.pick(cluster.nodes), cluster, random);
      counts[name]++;
    }
  }
}
