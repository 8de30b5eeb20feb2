import { createHook } from 'node:async_hooks';
import { replaceClock } from '../src/support/clock.ts';
import { audit } from './audit.js';
import { FAULTS, injectFaults } from './faults.js';
import { Node } from './node.js';
import { Random } from './random.js';
import { Receiver } from './receiver.js';
import { clock, current, Process, Scheduler, sleep } from './scheduler.js';
import { Store } from './store.js';
import { anyStory, menace } from './stories.js';

const STORIES = 48;
/** No work may be left this long after the last fault, in simulated time. */
const DEADLINE_MS = 600_000;
/** Far more than any seed needs: something is going round in circles. */
const MAX_EVENTS = 3_000_000;
/** Clients start nothing new after this, so that faults cannot keep them from finishing for ever. */
const BUSY_MS = 40_000;

/** What answers in its own time, and so would make a seed go differently each time. */
const REAL_WAITS = /^(Timeout|WORKER|PROCESSWRAP|FSREQ|FILEHANDLE|TCP|GETADDR|ZLIB)/;

/** What kind of world a seed makes. Each has only some of the faults, so that none is always hidden by another. */
function planOf(random) {
  const mood = random.weighted({ calm: 1, stormy: 8, poisoned: 0.5, crowded: 0.5 });
  const some = (share, amount) => (random.chance(share) ? amount : 0);
  return {
    nodes: random.whole(mood === 'stormy' ? 1 : 2, 3),
    clients: random.whole(6, 24),
    leaseMs: random.pick([2000, 4000, 10_000]),
    graceMs: random.pick([0, 500, 5000]),
    latencyMs: random.pick([0.5, 3, 15]),
    outageMs: some(0.5, 5000),
    maxRuns: some(0.2, random.whole(3, 8)),
    maxBytes: mood === 'crowded' ? 2 ** 21 : 2 ** 30,
    hasBus: random.chance(0.6),
    hasQuotas: random.chance(0.3),
    hasWebhooks: random.chance(0.3),
    changesRules: random.chance(0.5),
    hasPoison: mood === 'poisoned',
    hasHogs: mood === 'crowded',
    faults: mood === 'stormy' ? Object.keys(FAULTS).filter(() => random.chance(0.45)) : [],
    faultEveryMs: random.spread(400, 4000),
    signalLoss: some(0.5, 0.2),
    providerFailures: some(0.7, random.spread(0.02, 0.25)),
    drops: some(0.8, 0.3),
  };
}

const countIn = (counts, name) => {
  counts[name] = (counts[name] ?? 0) + 1;
};

/** One seed's nodes, database and clients, and all that those outside have seen. */
class World {
  scheduler = new Scheduler();
  receiver = new Receiver(this);
  messages = [];
  threads = [];
  jobs = new Map();
  answers = new Map();
  /** The runs that a client has been told of. */
  runs = new Map();
  works = new Set();
  nodes = [];
  /** How far all clocks have been set ahead for good. */
  offset = 0;
  hasJumped = false;
  isWindingDown = false;
  isOver = false;
  result = { runs: 0, faults: {}, work: {}, endings: {}, violations: [] };
  /** What the clients have not finished. */
  #open = new Set();
  #started = 0;
  /** For each fault that troubles every node, the ways to say that it is over. */
  #troubles = new Set();

  #until;

  constructor(seed, { onTrace, until }) {
    this.#until = until;
    this.random = new Random(seed);
    this.plan = planOf(this.random);
    this.outside = new Process(this, 'outside');
    this.store = new Store(this, 'database');
    this.trace =
      onTrace && ((text, details = [], { name } = current) => onTrace({ time: this.time, name, text, details }));
    this.store.after(0, () => this.store.open().then(() => this.spawn('the simulation', () => this.#live())));
  }

  get time() {
    return this.scheduler.time;
  }

  violate(promise, what) {
    this.trace?.(`VIOLATION of ${promise}: ${what}`);
    this.result.violations.push({ promise, what, time: Math.round(this.time) });
    if (promise === this.#until) this.breakOff();
  }

  breakOff() {
    this.isOver = true;
    this.result.runs = this.runs.size;
  }

  fault(name, node) {
    this.trace?.(`FAULT: ${name}`, [], node);
    countIn(this.result.faults, name);
  }

  did(name) {
    countIn(this.result.work, name);
  }

  ended(how) {
    countIn(this.result.endings, how);
  }

  run(id, thread) {
    if (!this.runs.has(id)) {
      this.runs.set(id, { id, thread, seen: new Map(), views: [], replies: new Map() });
      thread.runs.push(this.runs.get(id));
    }
    return this.runs.get(id);
  }

  /** Starts something outside the nodes, which has to finish. */
  spawn(name, task) {
    const open = { name };
    this.#open.add(open);
    this.outside.after(0, () => task().finally(() => this.#open.delete(open)));
  }

  /** As a load balancer would: to any node that seems to be up. */
  async call(work) {
    const up = this.nodes.filter(({ engine, isDead, missed }) => engine && !isDead && !missed);
    return up.length > 0 ? this.random.pick(up).call(work) : { code: 'shutting_down' };
  }

  replace(dead) {
    this.nodes[this.nodes.indexOf(dead)] = this.#newNode();
  }

  /** Also those that start meanwhile. */
  async troubleAll(ms) {
    const recoveries = this.nodes.map((node) => node.trouble());
    this.#troubles.add(recoveries);
    await sleep(ms);
    this.#troubles.delete(recoveries);
    for (const recover of recoveries) recover();
  }

  #newNode() {
    const node = Object.assign(new Node(this, `node${this.#started++}`), { offset: this.offset });
    for (const recoveries of this.#troubles) recoveries.push(node.trouble());
    return node;
  }

  async #live() {
    const { plan, random } = this;
    this.trace?.(
      'plan',
      Object.entries(plan).map((entry) => entry.join('=')),
    );
    this.nodes = Array.from({ length: plan.nodes }, () => this.#newNode());
    await sleep(100);
    const faults = injectFaults(this);
    const menaces = plan.hasPoison ? ['poison'] : plan.hasHogs ? ['hog', 'hog', 'hog'] : [];
    for (const kind of menaces)
      this.spawn(`a ${kind}`, () => sleep(random.spread(1, 2000)).then(() => menace(this, kind)));
    let left = STORIES;
    const client = async () => {
      for (; left > 0 && this.time < BUSY_MS; await sleep(random.spread(1, 500))) {
        left--;
        await anyStory(this);
      }
    };
    for (let count = 0; count < plan.clients; count++) this.spawn('a client', client);
    while (left > 0 && this.time < BUSY_MS) await sleep(100);
    await sleep(3000);
    this.isWindingDown = true;
    await faults;

    if (await this.#comesToRest()) await audit(this);
    for (const work of this.works) work.end();
    [{ runs: this.result.runs }] = await this.store.query('SELECT COUNT(*) AS runs FROM born');
    for (const node of this.nodes) node.isDead = true;
    await this.store.close();
    this.isOver = true;
  }

  /** Without faults, every run must end, every stream too, and all that was deleted must be erased. */
  async #comesToRest() {
    const deadline = this.time + DEADLINE_MS;
    for (; ; await sleep(500)) {
      const stuck = await this.store.query(
        `SELECT 'the ' || status || ' run ' || id AS name FROM runs WHERE ended_at IS NULL
         UNION ALL SELECT 'erasing ' || id FROM trash WHERE due_at = 0
         UNION ALL SELECT 'erasing ' || owner FROM erasures
         UNION ALL SELECT 'the booking ' || id FROM ledger_queue
         UNION ALL SELECT 'the booking of ' || id FROM runs WHERE ended_at IS NOT NULL AND booked_epoch <> epoch
         UNION ALL SELECT 'the webhook of ' || run_id FROM webhooks WHERE due_at IS NOT NULL`,
      );
      const waiting = [...this.#open]
        .slice(1)
        .concat(
          this.nodes.filter(
            ({ connections, engine, isDead, isStopping }) => connections.size > 0 || !engine || isDead || isStopping,
          ),
        );
      if (stuck.length + waiting.length === 0) return true;
      if (this.time < deadline) continue;
      const names = (stuck.length > 0 ? stuck : waiting).map(({ name }) => name).join(', ');
      this.violate(stuck.length > 0 ? 'post' : 'ending', `this never finishes: ${names}`);
      return false;
    }
  }
}

/** Lives through one seed, or `until` that promise is broken. Only one may be under way in a process. */
export async function simulate(seed, { onTrace, until } = {}) {
  const world = new World(seed, { onTrace, until });
  const giveUp = (what) => {
    world.violate('bug', what);
    world.breakOff();
  };
  // Either would end a real server's process.
  const onError = (error) => giveUp(`uncaught: ${error?.stack}`);
  process.on('uncaughtException', onError).on('unhandledRejection', onError);
  // Only beside a trace, since it slows down every promise.
  const guard = createHook({
    init: (_, type) => REAL_WAITS.test(type) && giveUp(new Error(`${type} needs a stand-in`).stack),
  });
  if (onTrace) guard.enable();
  const real = replaceClock(clock);
  await world.scheduler.run(() => world.isOver || world.scheduler.events > MAX_EVENTS);
  if (!world.isOver) giveUp(`there is no end to its events`);
  replaceClock(real);
  guard.disable();
  process.off('uncaughtException', onError).off('unhandledRejection', onError);
  return { seed, ...world.result, events: world.scheduler.events, ms: Math.round(world.time) };
}
