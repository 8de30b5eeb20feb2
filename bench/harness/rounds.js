import { Agent } from 'node:http';
import { get } from './client.js';
import { startContestant } from './server-process.js';

const ROUND_TIMEOUT_MS = 120_000;

const entersFor =
  ({ name, dialect }) =>
  ({ skips, dialects }) =>
    !skips?.includes(name) && (!dialect || dialects);

/**
 * Runs one workload. There is a sample `{contestant, figure, value}` for each figure of each round.
 * A contestant that fails has none, but a failure `{contestant, error}`, and the others go on.
 */
export async function runWorkload(workload, { contestants, rounds, profiled, providerUrl }) {
  const entrants = contestants.filter(entersFor(workload));
  const servers = new Map();
  const samples = [];
  const failures = [];
  const hasFailed = (contestant) => failures.some((failure) => failure.contestant === contestant);
  const measure = (server, load) => inRound(server, (connected) => workload.measure(connected, load));

  async function stopServers() {
    await Promise.all([...servers.values()].map((server) => server.stop()));
    servers.clear();
  }

  async function takeTurn(contestant, round) {
    if (!servers.has(contestant)) {
      const profile = contestant === profiled ? workload.name : undefined;
      servers.set(contestant, await startContestant(contestant, { providerUrl, profile, dialect: workload.dialect }));
      await measure(servers.get(contestant), { ...workload.load, ...workload.warmUp });
    }
    for (const [figure, value] of Object.entries(await measure(servers.get(contestant), workload.load))) {
      console.error(`${workload.name}, round ${round + 1}, ${contestant.name}: ${value.toFixed(2)} ${figure}`);
      samples.push({ contestant, figure, value });
    }
  }

  async function withdraw(contestant, error) {
    console.error(`${workload.name}, ${contestant.name}:`, error);
    failures.push({ contestant, error });
    await servers.get(contestant)?.stop();
    // Or the streams that the provider holds for it would end in the middle of another's turn.
    await get(`${providerUrl}/release`);
  }

  for (let round = 0; round < rounds; round++) {
    for (const contestant of rotate(entrants, round)) {
      if (!hasFailed(contestant)) await takeTurn(contestant, round).catch((error) => withdraw(contestant, error));
      if (workload.restarts) await stopServers();
    }
  }
  await stopServers();
  return { workload, failures, samples: samples.filter(({ contestant }) => !hasFailed(contestant)) };
}

/** Gives every contestant its turn at going first, so that a drift in the machine's speed favours none. */
export const rotate = (items, by) => items.map((_, index) => items[(index + by) % items.length]);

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
