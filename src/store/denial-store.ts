import { type Database, encodeOwner } from './database.ts';

/** The marks of the messages that each owner has had denied. */
export class DenialStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Those of the marks that are known. */
  async among(owner: string, marks: number[]): Promise<Set<number>> {
    const rows = await this.#database.all<{ mark: number }>(
      `SELECT mark FROM denials WHERE owner = ? AND mark IN (${marks.map(() => '?').join()})`,
      encodeOwner(owner),
      ...marks,
    );
    return new Set(rows.map(({ mark }) => mark));
  }

  async note(owner: string, marks: number[]): Promise<void> {
    for (const mark of marks) {
      await this.#database.run(
        `INSERT INTO denials (owner, mark, denied_at) VALUES (?, ?, now_ms())
         ON CONFLICT (owner, mark) DO UPDATE SET denied_at = excluded.denied_at`,
        encodeOwner(owner),
        mark,
      );
    }
  }

  async forgetOlderThan(ms: number): Promise<void> {
    await this.#database.run('DELETE FROM denials WHERE denied_at < now_ms() - ?', ms);
  }
}
