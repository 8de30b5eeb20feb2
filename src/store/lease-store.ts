import type { Database } from './database.ts';

export interface Claim {
  /** Every append names it, so a driver that has been replaced can write nothing. */
  epoch: number;
  /** The run's last driver left without a word. */
  recovered: boolean;
}

const UNHELD = `status = 'running'
  AND NOT EXISTS (SELECT 1 FROM nodes WHERE nodes.id = runs.node AND lease_until > now_ms())`;

/** Who drives which run. A lease belongs to a node, so renewing it is one write however many runs the node has. */
export class LeaseStore {
  readonly #database: Database;
  readonly #forRenewals: Database;

  constructor(database: Database, forRenewals: Database) {
    this.#forRenewals = forRenewals;
    this.#database = database;
  }

  async renew(node: string, ms: number): Promise<void> {
    await this.#forRenewals.run(
      `INSERT INTO nodes (id, lease_until) VALUES (?, now_ms() + ?)
       ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until`,
      node,
      ms,
    );
  }

  async resign(node: string): Promise<void> {
    await this.#database.run('DELETE FROM nodes WHERE id = ? OR lease_until < now_ms()', node);
  }

  /** Runs that should be going, and have no living driver. With `onlyFree`, those that no node has claimed. */
  async unheld(onlyFree: boolean): Promise<string[]> {
    const rows = await this.#database.all<{ id: string }>(
      `SELECT id FROM runs WHERE ${UNHELD} ${onlyFree ? 'AND node IS NULL' : ''} LIMIT 1000`,
    );
    return rows.map(({ id }) => id);
  }

  claim(runId: string, node: string): Promise<Claim | undefined> {
    return this.#database.transaction(async (sql) => {
      const [run] = await sql.all<{ node: string | null; epoch: number }>(
        `SELECT node, epoch FROM runs WHERE id = ? AND ${UNHELD}`,
        runId,
      );
      // Of two nodes that both got this far, the epoch lets one through.
      const won =
        run &&
        (await sql.run(
          'UPDATE runs SET node = ?, epoch = epoch + 1 WHERE id = ? AND epoch = ?',
          node,
          runId,
          run.epoch,
        ));
      return won ? { epoch: run.epoch + 1, recovered: run.node !== null } : undefined;
    });
  }

  /** Gives up a run in mid-stride. It then looks as if its node had died. */
  async release(runId: string, node: string): Promise<void> {
    await this.#database.run(`UPDATE runs SET node = 'gone', epoch = epoch + 1 WHERE id = ? AND node = ?`, runId, node);
  }

  /** How much has been posted to each of a node's runs that has had any post. */
  inboxes(node: string): Promise<{ id: string; posted: number }[]> {
    return this.#database.all(
      `SELECT id, inbox_count AS posted FROM runs WHERE status = 'running' AND node = ? AND inbox_count > 0`,
      node,
    );
  }
}
