const tasks: (() => void)[] = [];

/**
 * Runs a task once the event loop has read every socket that was ready.
 * What a task schedules runs in the same batch, so work can pass through several stages without another wait.
 */
export function afterIo(task: () => void): void {
  if (tasks.push(task) === 1) setImmediate(runTasks);
}

/** Lets the event loop serve its sockets, in the middle of long work. */
export const nextTurn = (): Promise<void> => new Promise<void>(afterIo);

function runTasks(): void {
  for (const task of tasks) task();
  tasks.length = 0;
}

const SAMPLE_MS = 10;
const SATURATED = 0.8;
const HOLD_MS = 10;

const held: (() => void)[] = [];
let sample = { at: 0, active: 0, saturated: false };

/** Runs a task as soon as the present callback is over. If the event loop has no time to spare, it waits for company. */
export function flushSoon(task: () => void): void {
  if (!isSaturated()) process.nextTick(task);
  else if (held.push(task) === 1) setTimeout(runHeld, HOLD_MS);
}

function runHeld(): void {
  for (const task of held.splice(0)) task();
}

function isSaturated(): boolean {
  const at = performance.now();
  if (at - sample.at > SAMPLE_MS) {
    const { active } = performance.eventLoopUtilization();
    sample = { at, active, saturated: (active - sample.active) / (at - sample.at) > SATURATED };
  }
  return sample.saturated;
}
