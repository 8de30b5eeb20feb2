import { fileURLToPath } from 'node:url';
import { stepstream } from '../contestants/stepstream.js';
import { median } from '../harness/numbers.js';
import { inRound, rotate } from '../harness/rounds.js';
import { startContestant } from '../harness/server-process.js';

export const FLAT = '≈ 1';
export const LINEAR = '≤ 10';

const WARM_UP_ROUNDS = 2;
const STEPSTREAM_CONFIG = fileURLToPath(new URL('../servers/scaling.config.mjs', import.meta.url));

/** What a scaling case works with: Stepstream's processes, and rounds. */
export class Trial {
  #name;
  #setup;
  #servers = [];

  constructor(name, setup) {
    this.#name = name;
    this.#setup = setup;
  }

  /** Starts Stepstream with these extra variables, until the case ends. `size` names its profile. */
  async start(size, env) {
    const { providerUrl, profiled } = this.#setup;
    const profile = profiled && `${this.#name}-${size}`;
    const server = await startContestant(stepstream, { providerUrl, profile, env: { STEPSTREAM_CONFIG, ...env } });
    this.#servers.push(server);
    return server;
  }

  /**
   * Warms each server up, and then lets them take turns. `measure` gets a server and its position, and returns
   * named figures. The result has, under each name, every server's median.
   */
  async compare(servers, measure) {
    const samples = servers.map(() => []);
    for (let round = -WARM_UP_ROUNDS; round < this.#setup.rounds; round++) {
      for (const side of rotate([...servers.keys()], Math.abs(round))) {
        const figures = await inRound(servers[side], (server) => measure(server, side));
        if (round >= 0) samples[side].push(figures);
      }
    }
    const medians = (name) => samples.map((rounds) => median(rounds.map((figures) => figures[name])));
    return Object.fromEntries(Object.keys(samples[0][0]).map((name) => [name, medians(name)]));
  }

  async end() {
    await Promise.all(this.#servers.map((server) => server.stop()));
  }
}

/** A row for each figure that `compare` has given. */
export const rowsOf = (figures, title, target) =>
  Object.entries(figures).map(([figure, values]) => ({ title, figure, values, target }));

export async function runScalingCase({ name, run }, setup) {
  const trial = new Trial(name, setup);
  try {
    const rows = await run(trial, setup);
    for (const { figure, values } of rows) {
      console.error(`${name}: ${values.map((value) => value.toFixed(2)).join(' and ')} ${figure}`);
    }
    return rows;
  } catch (cause) {
    throw new Error(`Stepstream failed the scaling case "${name}"`, { cause });
  } finally {
    await trial.end();
  }
}
