import { current } from '../scheduler.js';

export * from '../../src/support/event-loop.ts';

export const afterIo = (task) => current.afterIo(task);

export const nextTurn = () => new Promise(afterIo);

/** A task is held now and then, as on a saturated event loop. */
const heldOr = (schedule) => (task) => {
  if (current.world.random.chance(0.05)) current.after(10, task);
  else schedule(task);
};

export const flushSoon = heldOr(process.nextTick);
export const commitSoon = heldOr(afterIo);
