import { current } from '../scheduler.js';

export * from '../../src/store/open.ts';

export const openDatabase = async () => current.world.store.connect(current);
