const A_CHILD = '(SELECT min(id) FROM runs WHERE parent_run_id IS NOT NULL)';

/** Damage to the store once the faults are over, to show that the checks can fail. */
export const DAMAGE = {
  'delete-run': 'DELETE FROM runs WHERE id = (SELECT max(id) FROM runs WHERE parent_run_id IS NULL)',
  'end-twice': `INSERT INTO log (run_id, position, entries) SELECT run_id, position + 1, entries FROM log
    WHERE run_id = ${A_CHILD} ORDER BY position DESC LIMIT 1`,
  'orphan-child': `UPDATE runs SET parent_run_id = 'nobody' WHERE id = ${A_CHILD}`,
  'charge-twice': 'UPDATE daily_usage SET tokens = tokens * 2',
};

export const SABOTAGES = [...Object.keys(DAMAGE), 'skip-events', 'repeat-tools', 'drop-webhooks'];
