import { type Database, decodeOwner, type Value } from './database.ts';

/** Stands in `runs.node` for a driver that left in good order. */
const LEFT = 'left';
/** The same for one that hit a fault. No node has this id, so the next claim counts a crash. */
const GONE = 'gone';

/** How a driver left a run in mid-stride. Only a crash counts against the run. */
export type Departure = 'crash' | 'hand-over';

export interface Claim {
  /** Every append names it, so a driver that has been replaced can write nothing. */
  epoch: number;
  /** Absent where the run is new, or its last driver paused it. */
  after?: Departure;
  /** How many drivers the run has outlived since it last got anywhere. */
  crashes: number;
}

/** A run that should be going, and has no living driver. */
export interface UnheldRun {
  id: string;
  owner: string;
  epoch: number;
  node: string | null;
  /** The count as it is stored: without the death of `node`. */
  crashes: number;
  /** One of its tools was running at one of those crashes. */
  crashedInTool: 0 | 1;
  cancelled: 0 | 1;
  /** How many items its inbox has had. */
  posted: number;
  parentMessageId: string | null;
}

/** What a claim on this run would be. */
export function claimOn({ epoch, node, crashes }: UnheldRun): Claim {
  const after = node === null ? undefined : node === LEFT ? 'hand-over' : 'crash';
  return { epoch: epoch + 1, after, crashes: after === 'crash' ? crashes + 1 : crashes };
}

/** A lease with less than half its time left has not been renewed as it should, or the clock has jumped ahead. */
const IS_FRESH = 'lease_until > now_ms() + lease_ms / 2';

const UNHELD = `status = 'running'
  AND NOT EXISTS (SELECT 1 FROM nodes WHERE nodes.id = runs.node AND lease_until > now_ms())`;

/** A run that has paused with a tool's work still open is left to the node that has the work, while that lives. */
const HAS_OTHER_HOME = `node IS NULL
  AND EXISTS (SELECT 1 FROM nodes WHERE nodes.id = runs.home AND nodes.id <> ? AND lease_until > now_ms())`;

/** A node may take another for dead only while its own lease is in order. Both parameters are the node's id. */
const OPEN_TO = `${UNHELD} AND NOT (${HAS_OTHER_HOME})
  AND (node IS NULL OR node = '${LEFT}' OR EXISTS (SELECT 1 FROM nodes WHERE id = ? AND ${IS_FRESH}))`;

const UNHELD_RUN = `id, owner, epoch, node, crashes, crashed_in_tool AS "crashedInTool", inbox_count AS posted,
  parent_id AS "parentMessageId", (SELECT COUNT(*) FROM inbox WHERE run_id = runs.id AND key = 'cancel') AS cancelled`;

/** Who drives which run. A lease belongs to a node, so renewing it is one write however many runs the node has. */
export class LeaseStore {
  readonly #database: Database;
  readonly #forRenewals: Database;

  constructor(database: Database, forRenewals: Database) {
    this.#forRenewals = forRenewals;
    this.#database = database;
  }

  /** Extends a lease that is in order. False if it is not: then it needs `take`. */
  async renew(node: string): Promise<boolean> {
    const statement = `UPDATE nodes SET lease_until = now_ms() + lease_ms WHERE id = ? AND ${IS_FRESH}`;
    return (await this.#forRenewals.run(statement, node)) > 0;
  }

  async take(node: string, ms: number): Promise<void> {
    await this.#forRenewals.run(
      `INSERT INTO nodes (id, lease_until, lease_ms) VALUES (?, now_ms() + ?, ?)
       ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until`,
      node,
      ms,
      ms,
    );
  }

  /** After the clock has been set back, a dead node's lease would otherwise last for as long again. */
  async shortenLeases(): Promise<void> {
    await this.#database.run(
      'UPDATE nodes SET lease_until = now_ms() + lease_ms WHERE lease_until > now_ms() + 2 * lease_ms',
    );
  }

  /** Hands over all of a node's runs, and ends its lease. */
  async resign(node: string): Promise<void> {
    await this.#database.run(
      `UPDATE runs SET node = '${LEFT}', epoch = epoch + 1 WHERE status = 'running' AND node = ?`,
      node,
    );
    await this.#database.run('DELETE FROM nodes WHERE id = ? OR lease_until < now_ms()', node);
  }

  /** The runs that this node could claim, oldest first. */
  unheld(node: string, { after = '', limit }: { after?: string; limit: number }): Promise<UnheldRun[]> {
    // `|| ''` keeps the planner to the index of running runs, where the primary key would lead through all runs.
    return this.#find(`${OPEN_TO} AND id || '' > ? ORDER BY id || '' LIMIT ?`, node, node, after, limit);
  }

  /** The run, if it has been made ready to go and nobody has claimed it yet. */
  async runnable(runId: string): Promise<UnheldRun | undefined> {
    return (await this.#find(`id = ? AND status = 'running' AND node IS NULL`, runId))[0];
  }

  /**
   * Of two nodes that have both found a run unheld, the epoch lets one through.
   * The count of crashes is stored with the claim, before loading the run has a chance to add another.
   */
  async claim(run: UnheldRun, node: string, { epoch, crashes }: Claim): Promise<boolean> {
    const statement = `UPDATE runs SET node = ?, epoch = ?, crashes = ? WHERE id = ? AND epoch = ? AND ${OPEN_TO}`;
    return (await this.#database.run(statement, node, epoch, crashes, run.id, run.epoch, node, node)) > 0;
  }

  /** Leaves a run as it was found. Only for a claim under which nothing has been written. */
  async undoClaim(found: UnheldRun, node: string): Promise<void> {
    await this.#database.run(
      'UPDATE runs SET node = ?, epoch = ?, crashes = ? WHERE id = ? AND node = ?',
      found.node,
      found.epoch,
      found.crashes,
      found.id,
      node,
    );
  }

  /** Gives up a run. There is no departure where it has not been driven since it was made ready. */
  async release(runId: string, node: string, departure: Departure | undefined): Promise<void> {
    const statement = 'UPDATE runs SET node = ?, epoch = epoch + 1 WHERE id = ? AND node = ?';
    await this.#database.run(statement, departure ? { crash: GONE, 'hand-over': LEFT }[departure] : null, runId, node);
  }

  /** Hands a run over, unless it has moved on from this epoch. */
  async releaseAt(runId: string, node: string, epoch: number): Promise<void> {
    const statement = `UPDATE runs SET node = '${LEFT}', epoch = epoch + 1 WHERE id = ? AND node = ? AND epoch = ?`;
    await this.#database.run(statement, runId, node, epoch);
  }

  async noteCrashInTool(runId: string): Promise<void> {
    await this.#database.run('UPDATE runs SET crashed_in_tool = 1 WHERE id = ?', runId);
  }

  async forgetCrashes(runId: string): Promise<void> {
    await this.#database.run('UPDATE runs SET crashes = 0, crashed_in_tool = 0 WHERE id = ?', runId);
  }

  /** Once a culprit has been found, the crashes no longer count against runs that had no tool running. */
  async clearBystanders(): Promise<void> {
    await this.#database.run(
      `UPDATE runs SET crashes = 0 WHERE status = 'running' AND crashes > 0 AND crashed_in_tool = 0`,
    );
  }

  async epochOf(runId: string): Promise<number | undefined> {
    return (await this.#database.all<{ epoch: number }>('SELECT epoch FROM runs WHERE id = ?', runId))[0]?.epoch;
  }

  /** The epoch of each run that is a node's. */
  async heldBy(node: string): Promise<Map<string, number>> {
    const runs = await this.#database.all<{ id: string; epoch: number }>(
      `SELECT id, epoch FROM runs WHERE status = 'running' AND node = ?`,
      node,
    );
    return new Map(runs.map(({ id, epoch }) => [id, epoch]));
  }

  /** For each of a node's runs whose inbox is not empty, how many items that has had. */
  inboxes(node: string): Promise<{ id: string; posted: number }[]> {
    return this.#database.all(
      `SELECT id, inbox_count AS posted FROM runs WHERE status = 'running' AND node = ? AND inbox_count > 0`,
      node,
    );
  }

  async #find(condition: string, ...values: Value[]): Promise<UnheldRun[]> {
    const runs = await this.#database.all<UnheldRun>(`SELECT ${UNHELD_RUN} FROM runs WHERE ${condition}`, ...values);
    return runs.map((run) => ({ ...run, owner: decodeOwner(run.owner) }));
  }
}
