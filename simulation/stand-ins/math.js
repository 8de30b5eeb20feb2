import { current } from '../scheduler.js';

const random = () => current.world.random.fraction();

export { random as 'Math.random' };
