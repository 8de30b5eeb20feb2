import { current } from '../scheduler.js';

export * from '../../src/support/ids.ts';

export const newId = () => current.newId();
