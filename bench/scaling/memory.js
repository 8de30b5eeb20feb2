// Whether runs that are paused or over leave anything in memory.

import { call, chat } from '../harness/client.js';
import { repeat } from '../harness/measurements.js';
import { MIB } from '../harness/numbers.js';
import { inRound } from '../harness/rounds.js';
import { FLAT } from './trial.js';

const CLIENTS = 32;
// Tens of thousands of runs need longer than a round.
const FILL_TIMEOUT_MS = 600_000;

/** One process's memory when it has done `few` runs, and again when it has done `many`. */
async function memoryRows(server, { title, sizes: [few, many], runOnce }) {
  async function memoryAfter(runs) {
    const load = { clients: CLIENTS, runs };
    await inRound(server, (connected) => repeat(load, (index) => runOnce(connected, index)), FILL_TIMEOUT_MS);
    return server.memoryBytes();
  }
  const readings = [await memoryAfter(few), await memoryAfter(many - few)];
  const bytesPerRun = Math.round((readings[1].live - readings[0].live) / (many - few));
  const row = (kind, figure) => ({ title, figure, values: readings.map((bytes) => bytes[kind] / MIB), target: FLAT });
  return [
    row('live', `Live memory (MiB); ${bytesPerRun} bytes per added run`),
    row('resident', 'Resident memory (MiB)'),
  ];
}

async function runUntilPaused(server) {
  const message = JSON.stringify({ deltas: 1, toolRounds: 1 });
  const { stop_reason } = await call(server, 'POST', '/chat', { message, tools: ['get_*'], stream: false });
  if (stop_reason !== 'paused') throw new Error(`A run ended with "${stop_reason}" instead of pausing`);
}

export const pausedMemory = {
  name: 'paused',
  run: async (trial) =>
    memoryRows(await trial.start('all', { NEEDS_APPROVAL: 'get_order' }), {
      title: '2,000 and 10,000 runs paused for approval',
      sizes: [2000, 10_000],
      runOnce: runUntilPaused,
    }),
};

export const callbackMemory = {
  name: 'callbacks',
  run: async (trial) =>
    memoryRows(await trial.start('all', { DEFERS: 'get_order' }), {
      title: '2,000 and 10,000 runs waiting for a callback',
      sizes: [2000, 10_000],
      runOnce: runUntilPaused,
    }),
};

/** One run in ten calls tools, and another begins a conversation. */
const runOfAnyKind = (server, index) =>
  chat(server, {
    script: { deltas: 3, toolRounds: index % 10 === 0 ? 1 : 0 },
    fields: index % 10 === 1 ? { conversation_id: crypto.randomUUID() } : {},
  });

export const flatMemory = {
  name: 'flat-memory',
  run: async (trial) =>
    memoryRows(await trial.start('all'), {
      title: 'After 5,000 and 50,000 runs',
      sizes: [5000, 50_000],
      runOnce: runOfAnyKind,
    }),
};
