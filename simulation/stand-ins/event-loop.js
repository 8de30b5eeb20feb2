import { current } from '../scheduler.js';

export * from '../../src/support/event-loop.ts';

export const afterIo = (task) => current.afterIo(task);

export const nextTurn = () => new Promise(afterIo);

/** Now and then, as a saturated event loop would. */
export function flushSoon(task) {
  if (current.world.random.chance(0.05)) current.after(10, task);
  else process.nextTick(task);
}
