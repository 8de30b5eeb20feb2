import { execSync } from 'node:child_process';
import {
  cpuPerDelta,
  cpuPerRun,
  cpuPerTurn,
  memoryPerStream,
  slowestHealthCheck,
  timeToFirstToken,
} from './harness/measurements.js';
import { longHistory } from './provider/script.js';

/**
 * @typedef {object} Workload
 * @property {string} name As on the command line.
 * @property {string} title As in the table.
 * @property {Function} measure Puts `load` on a server, and returns the figures of one round.
 * @property {object} load The provider's `script`, and how many `clients` and `runs`, or `streams`.
 *   With `withinMs`, no run starts later than that.
 * @property {object} [warmUp] What differs from `load` in the unmeasured first round.
 * @property {string} [dialect] How the provider is spoken to, for the contestants that have a choice.
 * @property {boolean} [restarts] Each round gets a new process, which has no memory left over to reuse.
 * @property {boolean} [isLong] It has one round, unless more are asked for.
 * @property {number} [maxRounds]
 */

const DIALECTS = { chat: 'Chat Completions', responses: 'Responses', anthropic: 'Anthropic' };

const withLongHistory = (kind, measure) =>
  Object.entries(DIALECTS).map(([dialect, title]) => ({
    name: `${kind}-${dialect}`,
    title: `100 ${kind} messages, 240 KB; eight rounds of two calls; ${title}`,
    dialect,
    measure,
    load: { clients: 8, runs: 48, earlier: longHistory(100), script: { deltas: 30, toolRounds: 8, earlier: 100 } },
    warmUp: { runs: 480 },
  }));

// A stream takes two sockets of its server, and a process that is short of files cannot show anything else.
const SPARE_FILES = 200;
const fileLimit = process.platform === 'win32' ? Infinity : Number(execSync('ulimit -Hn')) || Infinity;
const crowd = Math.min(20_000, Math.floor((fileLimit - SPARE_FILES) / 2));
const limitNote = crowd < 20_000 ? `, all that ${fileLimit.toLocaleString('en')} open files allow` : '';

/** @type {Workload[]} */
export const workloads = [
  {
    name: 'paced',
    title: '50 streams of 200 deltas, 20 ms apart',
    measure: cpuPerDelta,
    load: { clients: 50, runs: 50, script: { deltas: 200, pauseMs: 20 } },
    warmUp: { runs: 200, script: { deltas: 200, pauseMs: 2 }, withinMs: 3000 },
    isLong: true,
  },
  {
    name: 'burst',
    title: '4 clients, answers of 2,000 deltas with no pause',
    measure: cpuPerDelta,
    load: { clients: 4, runs: 24, script: { deltas: 2000 }, withinMs: 2000 },
  },
  {
    name: 'tools',
    title: '16 clients; two parallel tool calls, then 30 deltas',
    measure: cpuPerRun,
    load: { clients: 16, runs: 480, script: { deltas: 30, toolRounds: 1 }, withinMs: 2000 },
    warmUp: { runs: 4800, withinMs: 12_000 },
  },
  ...withLongHistory('posted', cpuPerRun),
  ...withLongHistory('stored', cpuPerTurn),
  {
    name: 'first-token',
    title: 'One client',
    measure: timeToFirstToken,
    load: { clients: 1, runs: 150, script: { deltas: 1, pauseMs: 3 }, withinMs: 1500 },
    warmUp: { clients: 16, runs: 6000, withinMs: 10_000 },
  },
  {
    name: 'memory',
    title: '1,000 open streams',
    measure: memoryPerStream,
    load: { streams: 1000, script: { deltas: 21, holdAfter: 20 } },
    warmUp: { streams: 20 },
    restarts: true,
    isLong: true,
    maxRounds: 2,
  },
  {
    name: 'crowd',
    title: `${crowd.toLocaleString('en')} open streams${limitNote}`,
    measure: slowestHealthCheck,
    load: { streams: crowd, script: { deltas: 10, holdAfter: 5, pauseMs: 500 } },
    warmUp: { streams: 200, script: { deltas: 10, holdAfter: 5 } },
    maxRounds: 1,
  },
];

export const perDelta = workloads.filter(({ measure }) => measure === cpuPerDelta);
