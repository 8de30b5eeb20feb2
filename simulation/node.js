import { engineFor } from '../app/engine/index.ts';
import { startRuntime } from '../app/runtime.ts';
import { setupOf } from '../app/setup.ts';
import { StepstreamError } from '../client/errors.ts';
import { modelOf } from './model.js';
import { Process } from './scheduler.js';
import { TOOL_NAMES, toolsOf } from './tools.js';

export const WAIT_TIMEOUT_MS = 20_000;

/** What the server logs as an error though it has done nothing wrong. */
const EXPECTED_ERRORS = /^(run given up|webhook given up|run failed|run ended)$/;

const AGENTS = {
  lead: { system: 'Lead.', delegates: ['helper'], handoffs: ['closer'] },
  helper: { system: 'Help.', delegates: ['helper'] },
  closer: { system: 'Close.' },
};

/** One life of a server: a real engine, from its start to its crash or shutdown. */
export class Node extends Process {
  engine;
  core;
  /** Clients' calls that it has not finished with. */
  connections = new Set();
  // How many faults of each kind are under way.
  partitions = 0;
  slowdowns = 0;
  lossy = 0;
  #troubles = 0;
  #recoveredAt = 0;
  /** A fault that waits for the node's next commit. */
  onCommit;

  constructor(world, name) {
    super(world, name);
    /** Its config gives owners on trial less, as after an operator's change that has not reached every node. */
    this.isStrict = world.plan.changesRules && world.random.chance(0.5);
    this.after(0, () => this.#start());
  }

  /** From this time on, no fault excuses what it does. */
  get calmFrom() {
    return this.#troubles > 0 ? Infinity : this.#recoveredAt;
  }

  /** Returns the way to say that the trouble is over. */
  trouble() {
    this.#troubles++;
    return () => {
      this.#troubles--;
      // A request may take a second to fail, and then the node has to renew its lease and look around.
      this.#recoveredAt = this.scheduler.time + 1000 + this.world.plan.leaseMs;
    };
  }

  /** Another node takes its place. */
  exit() {
    if (this.isDead) return;
    const { world } = this;
    this.isDead = true;
    for (const connection of this.connections) connection.cut();
    world.outside.after(world.random.spread(10, 3000), () => world.replace(this));
  }

  shutDown() {
    if (this.isStopping) return;
    this.isStopping = true;
    this.trouble();
    this.after(0, () => this.engine.close().then(() => this.after(20, () => this.exit())));
  }

  onLog({ level, msg, err, run_id: runId }) {
    this.world.trace?.(`log: ${msg}`, [runId, err?.message]);
    const isOfStore = /^(StoreError|CommitInDoubt|RunLost)/.test(err?.type);
    if (level >= 50 && !isOfStore && !EXPECTED_ERRORS.test(msg)) this.world.violate('bug', `${msg}: ${err?.stack}`);
  }

  async #start() {
    const { plan, trace } = this.world;
    const env = {
      DEFAULT_MODEL: 'sim/m',
      BUILTIN_TOOLS: '',
      LOG_LEVEL: trace ? 'warn' : 'error',
      LEASE_MS: plan.leaseMs,
      WAIT_TIMEOUT_MS,
      STALL_TIMEOUT_MS: 15_000,
      SHUTDOWN_GRACE_MS: plan.graceMs,
      RATE_LIMIT_PER_MINUTE: plan.hasQuotas ? 1e6 : 0,
      DAILY_TOKENS_PER_OWNER: plan.hasQuotas ? 1e12 : 0,
      MAX_RUNS_PER_NODE: plan.maxRuns,
      MAX_BYTES_PER_NODE: plan.maxBytes,
      RUN_RETENTION_MS: 0,
    };
    const setup = setupOf({
      env: Object.fromEntries(Object.entries(env).map(([name, value]) => [name, String(value)])),
      providers: { sim: modelOf(this) },
      tools: toolsOf(this),
      agents: AGENTS,
      roles: {
        member: { tools: ['*'] },
        trial: { tools: this.isStrict ? TOOL_NAMES.filter((name) => name !== 'pay') : ['*'] },
      },
      webhooks: plan.hasWebhooks ? [{ name: 'hooks', url: 'http://receiver.invalid', secret: 'whsec_c2lt' }] : [],
    });
    try {
      const runtime = await startRuntime(setup, { holdsProcess: false });
      this.core = runtime.core;
      this.engine = engineFor(runtime);
    } catch (error) {
      if (error.transient === undefined) throw error;
      this.exit();
    }
  }

  /**
   * Has the node do something for a client. Resolves to `{ value }`, or to `{ code, error }`.
   * The code is `cut` where the client has lost its connection, and the node may well go on.
   */
  call(work) {
    const { world } = this;
    const delay = () => world.random.spread(0.1, 5);
    return new Promise((resolve) => {
      const connection = {
        node: this,
        isOpen: true,
        /** A slow reader may hear of something this long after it has happened. */
        lagMs: 0,
        reply(outcome) {
          if (connection.isOpen) world.outside.after(delay(), () => resolve(outcome));
          connection.isOpen = false;
        },
        cut: () => connection.reply({ code: 'cut' }),
      };
      if (this.isDead) return connection.cut();
      this.connections.add(connection);
      this.after(delay(), async () => {
        try {
          connection.reply({ value: await work(this.engine, connection), node: this });
        } catch (error) {
          if (!(error instanceof StepstreamError)) world.violate('bug', error.stack);
          world.trace?.(`refused: ${error.code}`, [error.message]);
          if (error.code === 'handed_over' && world.time - connection.lagMs > this.calmFrom && !world.plan.hasHogs)
            world.violate('ending', `${error.details?.run_id} was handed over by ${this.name}, which had no reason to`);
          connection.reply({ code: error.code ?? 'internal', error, node: this });
        }
        this.connections.delete(connection);
      });
    });
  }
}
