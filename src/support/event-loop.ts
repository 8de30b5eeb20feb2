/** When thousands of streams have work at the same moment, the sockets are still served every few milliseconds. */
const TASKS_PER_TURN = 256;

/** The longest that tasks wait while connections are being accepted. */
const ACCEPTING_MS = 20;

const tasks: (() => void)[] = [];
let hasAccepted = false;
let acceptingSince: number | undefined;

/**
 * Runs a task once the event loop has read every socket that was ready.
 * What a task schedules runs in the same batch, so work can pass through several stages without another wait.
 */
export function afterIo(task: () => void): void {
  if (tasks.push(task) === 1) setImmediate(runTasks);
}

/** Lets the event loop serve its sockets, in the middle of long work. */
export const nextTurn = (): Promise<void> => new Promise<void>(afterIo);

/** This turn has all the work that it can take. More should wait for `nextTurn`. */
export const isBacklogged = (): boolean => tasks.length >= TASKS_PER_TURN;

/**
 * Node accepts one connection in each turn of the event loop, so the last of a hundred would wait for all the work
 * of the others. Tasks therefore stand back until a turn has brought none, and are then done together.
 */
export function noteConnection(): void {
  hasAccepted = true;
}

function givesWayToConnections(): boolean {
  const since = acceptingSince ?? performance.now();
  const givesWay = hasAccepted && performance.now() - since < ACCEPTING_MS;
  hasAccepted = false;
  acceptingSince = givesWay ? since : undefined;
  return givesWay;
}

function runTasks(): void {
  if (givesWayToConnections()) return void setImmediate(runTasks);
  let done = 0;
  try {
    while (done < Math.min(tasks.length, TASKS_PER_TURN)) tasks[done++]?.();
  } finally {
    // A host may survive a task that throws, and every run would then wait behind it for ever.
    tasks.splice(0, done);
    if (tasks.length > 0) setImmediate(runTasks);
  }
}

const SAMPLE_MS = 10;
const SATURATED = 0.8;
const HOLD_MS = 10;

const held: (() => void)[] = [];
let sample = { at: 0, active: 0, saturated: false };

/** Runs a task as soon as the present callback is over. If the event loop has no time to spare, it waits for company. */
export function flushSoon(task: () => void): void {
  if (isSaturated()) hold(task);
  else process.nextTick(task);
}

/** As `afterIo`, and with the same wait for company. */
export function commitSoon(task: () => void): void {
  if (isSaturated()) hold(task);
  else afterIo(task);
}

function hold(task: () => void): void {
  if (held.push(task) === 1) setTimeout(runHeld, HOLD_MS);
}

function runHeld(): void {
  for (const task of held.splice(0)) afterIo(task);
}

function isSaturated(): boolean {
  const at = performance.now();
  if (at - sample.at > SAMPLE_MS) {
    const { active } = performance.eventLoopUtilization();
    sample = { at, active, saturated: (active - sample.active) / (at - sample.at) > SATURATED };
  }
  return sample.saturated;
}
