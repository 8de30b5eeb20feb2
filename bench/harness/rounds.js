import { Agent } from 'node:http';
import { fileURLToPath } from 'node:url';
import { startServer } from './server-process.js';

const ROUND_TIMEOUT_MS = 120_000;
const PROFILE_FOLDER = fileURLToPath(new URL('../profiles', import.meta.url));

/** Runs one workload, and returns a sample `{contestant, figure, value}` for each figure of each round. */
export async function runWorkload(workload, { contestants, rounds, profiled, providerUrl }) {
  const entrants = contestants.filter(({ runsTools }) => runsTools || !workload.load.script.callsTools);
  const servers = new Map();
  const samples = [];

  async function stopServers() {
    await Promise.all([...servers.values()].map((server) => server.stop()));
    servers.clear();
  }

  async function warmServer(contestant) {
    if (!servers.has(contestant)) {
      const nodeFlags = contestant === profiled ? profileFlags(workload) : [];
      servers.set(contestant, await startContestant(contestant, providerUrl, nodeFlags));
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
const rotate = (items, by) => items.map((_, index) => items[(index + by) % items.length]);

const profileFlags = ({ name }) => [
  '--cpu-prof',
  `--cpu-prof-dir=${PROFILE_FOLDER}`,
  `--cpu-prof-name=${name}.cpuprofile`,
];

async function startContestant(contestant, providerUrl, nodeFlags) {
  const env = { OPENAI_API_KEY: 'sk-scripted-provider', OPENAI_BASE_URL: `${providerUrl}/v1`, ...contestant.env };
  return { ...(await startServer(contestant.entry, { env, nodeFlags })), contestant, providerUrl };
}

async function measure(server, workload, load) {
  // Connections are kept for one round only: a server may close them while it waits for its next turn.
  const agent = new Agent({ keepAlive: true });
  let timer;
  const timeout = new Promise((_, reject) => {
    timer = setTimeout(reject, ROUND_TIMEOUT_MS, new Error(`The round took over ${ROUND_TIMEOUT_MS} ms`));
  });
  try {
    return await Promise.race([workload.measure({ ...server, agent }, load), timeout]);
  } catch (cause) {
    throw new Error(`${server.contestant.title} failed the workload "${workload.name}"`, { cause });
  } finally {
    clearTimeout(timer);
    agent.destroy();
  }
}
