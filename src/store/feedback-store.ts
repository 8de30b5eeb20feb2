import type { Feedback } from '../protocol/resources.ts';
import type { Database } from './database.ts';

/** What owners say of their runs. It is kept in the run's row, where lists can filter by it, and goes with the run. */
export class FeedbackStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** False if there is no such run. */
  async set(runId: string, feedback: Feedback | undefined): Promise<boolean> {
    const values = feedback ? [feedback.score, JSON.stringify(feedback)] : [null, null];
    return (await this.#database.run('UPDATE runs SET score = ?, feedback = ? WHERE id = ?', ...values, runId)) > 0;
  }

  /** The run with its feedback, which no log has. */
  async addTo<Run extends { id: string; feedback?: Feedback }>(run: Run): Promise<Run> {
    const [row] = await this.#database.all<{ feedback: string | null }>(
      'SELECT feedback FROM runs WHERE id = ?',
      run.id,
    );
    return withFeedback(run, row?.feedback);
  }
}

export const withFeedback = <Run>(run: Run, column: string | null | undefined): Run =>
  column ? { ...run, feedback: JSON.parse(column) } : run;
