import { StoreError } from '../src/store/database.ts';
import { closeDatabase, openDatabase } from '../src/store/open.ts';
import { enter, Process } from './scheduler.js';

const outlineOf = (row) =>
  `(SELECT json_group_array(json_extract(value, '$.type', '$.at')) FROM json_each(${row}.entries))`;

/** The database's own record of what was done to it, which no delete of the product's reaches. */
const WITNESSES = [
  'CREATE TEMP TABLE born (id TEXT, owner TEXT, parent TEXT)',
  `CREATE TEMP TRIGGER note_birth AFTER INSERT ON runs
   BEGIN INSERT INTO born VALUES (new.id, new.owner, new.parent_run_id); END`,
  'CREATE TEMP TABLE rewritten (run_id TEXT, position INTEGER)',
  // A delete blanks text in its neighbours' logs, but leaves each entry's type and time.
  `CREATE TEMP TRIGGER note_rewrite AFTER UPDATE ON log
   WHEN ${outlineOf('new')} <> ${outlineOf('old')}
   BEGIN INSERT INTO rewritten VALUES (new.run_id, new.position); END`,
];

const unreachable = () => new StoreError('The database cannot be reached.', { transient: true, cause: undefined });

/** One real SQLite database, as a server that the nodes reach over a network. */
export class Store extends Process {
  /** The nodes that listen for signals. */
  listeners = new Map();
  #opened;

  get database() {
    return this.#opened.database;
  }

  async open() {
    this.#opened = await openDatabase('sqlite::memory:', 'DATABASE_URL', { leaseMs: 0 });
    for (const statement of WITNESSES) await this.database.run(statement);
  }

  close() {
    return closeDatabase(this.#opened);
  }

  /** For the checks and the faults, which need no network. */
  query(statement, ...values) {
    return this.database.all(statement, ...values);
  }

  connect(node) {
    const link = new Link(this, node);
    const startBus = (receive) => {
      this.listeners.set(node, receive);
      return { publish: (signal) => this.#publish(node, signal), close: async () => this.listeners.delete(node) };
    };
    return {
      ...this.#opened,
      database: link,
      forLeases: link,
      startBus: this.world.plan.hasBus ? startBus : undefined,
    };
  }

  #publish(sender, signal) {
    const { random, plan } = this.world;
    for (const [node, receive] of this.listeners) {
      if (node === sender || node.isDead) continue;
      if (sender.partitions > 0 || node.partitions > 0 || random.chance(plan.signalLoss))
        this.world.fault('lost signal');
      else node.after(plan.latencyMs, () => receive({ ...signal }));
    }
  }
}

/**
 * A node's way to the database. Requests and replies overtake each other, as they do in a pool of connections.
 * A transaction is carried out in one piece, when it arrives.
 */
class Link {
  forUpdate = '';
  #store;
  #node;
  #world;

  constructor(store, node) {
    this.#store = store;
    this.#node = node;
    this.#world = store.world;
    this.outageMs = store.world.plan.outageMs;
  }

  all(statement, ...values) {
    return this.#request(false, () => this.#on(this.#store.database, 'all', statement, values));
  }

  run(statement, ...values) {
    return this.transaction((sql) => sql.run(statement, ...values));
  }

  transaction(work) {
    return this.#request(true, (isCommitLost) =>
      this.#store.database.transaction(async (sql) => {
        // The work reads the node's clock, and its statements the database's.
        const send = (method, statement, values) => {
          enter(this.#store);
          const result = this.#on(sql, method, statement, values);
          enter(this.#node);
          return result;
        };
        enter(this.#node);
        try {
          const result = await work({
            ...sql,
            all: (statement, ...values) => send('all', statement, values),
            run: (statement, ...values) => send('run', statement, values),
          });
          if (isCommitLost) throw unreachable();
          return result;
        } finally {
          enter(this.#store);
        }
      }),
    );
  }

  sync() {
    return this.#request(false, async () => {});
  }

  async checkpoint() {}

  async scrub() {}

  async close() {}

  #on(sql, method, statement, values) {
    // That key is the one thing that the seed does not decide.
    this.#world.trace?.(statement, statement.includes('signing_keys') ? [] : values, this.#node);
    return sql[method](statement, ...values);
  }

  #request(writes, perform) {
    const node = this.#node;
    const world = this.#world;
    const { random } = world;
    const delay = () => random.spread(0.1, world.plan.latencyMs * (node.slowdowns > 0 ? 100 : 1));
    return new Promise((resolve, reject) => {
      const breakOff = (fault) => {
        if (fault) world.fault(fault, node);
        node.after(random.spread(0.1, 1000), () => reject(unreachable()));
      };
      const loses = () => writes && node.lossy > 0 && random.chance(0.2);
      this.#store.after(delay(), async () => {
        if (node.partitions > 0) return breakOff();
        const isCommitLost = loses();
        try {
          const result = await perform(isCommitLost);
          if (writes) node.onCommit?.();
          if (node.partitions > 0 || loses()) breakOff(writes && 'lost reply to a commit');
          else node.after(delay(), () => resolve(result));
        } catch (error) {
          if (isCommitLost) return breakOff('lost commit');
          if (error instanceof StoreError) world.fault('write refused by the disk', node);
          node.after(delay(), () => reject(error));
        }
      });
    });
  }
}
