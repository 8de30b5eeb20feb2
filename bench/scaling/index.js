import { cpuCases } from './cpu.js';
import { callbackMemory, flatMemory, pausedMemory } from './memory.js';
import { millionOnPostgres, millionOnSqlite } from './million.js';
import { conversationStorage, listedRuns, storedRuns } from './store.js';

/**
 * @typedef {object} Row
 * @property {string} title What is small, and what is large.
 * @property {string} figure
 * @property {[number, number]} values For the small size and the large.
 * @property {string} target What their ratio should be.
 *
 * @typedef {object} ScalingCase
 * @property {string} name As on the command line.
 * @property {(trial: import('./trial.js').Trial, options: object) => Promise<Row[]>} run
 */

/** @type {ScalingCase[]} */
export const scalingCases = [
  ...cpuCases,
  pausedMemory,
  callbackMemory,
  flatMemory,
  conversationStorage,
  storedRuns,
  listedRuns,
  millionOnSqlite,
  millionOnPostgres,
];
