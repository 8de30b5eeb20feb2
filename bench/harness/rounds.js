import { Agent } from 'node:http';
import { startContestant } from './server-process.js';

const ROUND_TIMEOUT_MS = 120_000;

/** Runs one workload, and returns a sample `{contestant, figure, value}` for each figure of each round. */
export async function runWorkload(workload, { contestants, rounds, profiled, providerUrl }) {
  const entrants = contestants.filter(({ skips }) => !skips?.includes(workload.name));
  const servers = new Map();
  const samples = [];

  async function stopServers() {
    await Promise.all([...servers.values()].map((server) => server.stop()));
    servers.clear();
  }

  async function warmServer(contestant) {
    if (!servers.has(contestant)) {
      const profile = contestant === profiled ? workload.name : undefined;
      servers.set(contestant, await startContestant(contestant, { providerUrl, profile }));
      await measure(servers.get(contestant), workload, { ...workload.load, ...workload.warmUp });
    }
    return servers.get(contestant);
  }

  try {
    for (let round = 0; round < Math.min(rounds, workload.maxRounds ?? rounds); round++) {
      for (const contestant of rotate(entrants, round)) {
        const figures = await measure(await warmServer(contestant), workload, workload.load);
        for (const [figure, value] of Object.entries(figures)) {
          console.error(`${workload.name}, round ${round + 1}, ${contestant.name}: ${value.toFixed(2)} ${figure}`);
          samples.push({ contestant, figure, value });
        }
      }
      if (workload.restarts) await stopServers();
    }
  } finally {
    await stopServers();
  }
  return samples;
}

/** Gives every contestant its turn at going first, so that a drift in the machine's speed favours none. */
export const rotate = (items, by) => items.map((_, index) => items[(index + by) % items.length]);

async function measure(server, workload, load) {
  try {
    return await inRound(server, (connected) => workload.measure(connected, load));
  } catch (cause) {
    throw new Error(`${server.contestant.title} failed the workload "${workload.name}"`, { cause });
  }
}

/** Gives `work` the server with connections of its own, and a limited time. */
export async function inRound(server, work, timeoutMs = ROUND_TIMEOUT_MS) {
  // Connections are kept for one round only: a server may close them while it waits for its next turn.
  const agent = new Agent({ keepAlive: true });
  let timer;
  const timeout = new Promise((_, reject) => {
    timer = setTimeout(reject, timeoutMs, new Error(`The round took over ${timeoutMs} ms`));
  });
  try {
    return await Promise.race([work({ ...server, agent }), timeout]);
  } finally {
    clearTimeout(timer);
    agent.destroy();
  }
}
