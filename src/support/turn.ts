const tasks: (() => void)[] = [];

/**
 * Runs a task once this turn of the event loop has read every socket that was ready.
 * What a task schedules runs in the same turn, so work can pass through several stages in one batch.
 */
export function atEndOfTurn(task: () => void): void {
  if (tasks.push(task) === 1) setImmediate(runTasks);
}

function runTasks(): void {
  for (const task of tasks) task();
  tasks.length = 0;
}
