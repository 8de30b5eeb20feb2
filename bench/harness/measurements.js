// The ways to load a server. Each returns its figures for one round.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { textOf } from '../provider/script.js';
import { chat, get } from './client.js';
import { median } from './numbers.js';

// Stays below Node's default listen backlog, past which connections wait for the kernel to try again.
const OPENING_AT_ONCE = 100;

/**
 * Calls `task` `runs` times in all, from clients that each start the next when the last has ended.
 * None starts after `withinMs`, so that a slow server gets fewer. Returns how many there were.
 */
export async function repeat({ clients, runs, withinMs = Number.POSITIVE_INFINITY }, task) {
  const deadline = performance.now() + withinMs;
  let started = 0;
  const client = async () => {
    while (started < runs && performance.now() < deadline) await task(started++);
  };
  await Promise.all(Array.from({ length: clients }, client));
  return started;
}

export async function cpuPerRun(server, load, differences) {
  const before = await server.cpuMicroseconds();
  const runs = await repeat(load, (index) => chat(server, { ...load, ...differences?.(index) }));
  return { 'CPU per run (µs)': ((await server.cpuMicroseconds()) - before) / runs };
}

/** Each run is the next turn of a conversation of its own, which the server was given beforehand. */
export async function cpuPerTurn(server, { earlier, ...load }) {
  const ids = Array.from({ length: load.runs }, () => randomUUID());
  const inConversation = (index) => ({ fields: { conversation_id: ids[index] } });
  const opening = { earlier, script: { deltas: 1 } };
  await repeat({ ...load, withinMs: undefined }, (index) => chat(server, { ...opening, ...inConversation(index) }));
  return cpuPerRun(server, load, inConversation);
}

export async function cpuPerDelta(server, load) {
  const [perRun] = Object.values(await cpuPerRun(server, load));
  return { 'CPU per delta (µs)': perRun / load.script.deltas };
}

export async function timeToFirstToken(server, load) {
  const waits = [];
  await repeat(load, async () => {
    const sentAt = performance.now();
    let firstTextAt;
    await chat(server, load, () => {
      firstTextAt ??= performance.now();
    });
    waits.push(firstTextAt - sentAt);
  });
  return { 'Time to first token (ms)': median(waits) };
}

export async function memoryPerStream(server, load) {
  const before = await server.memoryBytes();
  const open = await withOpenStreams(server, load, () => server.memoryBytes());
  const kibPerStream = (kind) => (open[kind] - before[kind]) / load.streams / 1024;
  return {
    'Live memory per stream (KiB)': kibPerStream('live'),
    'Resident memory per stream (KiB)': kibPerStream('resident'),
  };
}

export async function slowestHealthCheck(server, load) {
  const watcher = new Worker(new URL('./health-watcher.js', import.meta.url), { workerData: `${server.url}/health` });
  try {
    await once(watcher, 'message');
    const streams = withOpenStreams(server, load).then(() => watcher.postMessage('stop'));
    const [[slowest]] = await Promise.all([once(watcher, 'message'), streams]);
    return { 'All finish; slowest `/health` (ms)': slowest };
  } finally {
    await watcher.terminate();
  }
}

/** Opens the streams, calls `whileOpen` when the provider holds them all, then lets them finish. */
async function withOpenStreams(server, { streams, script }, whileOpen) {
  const heldText = textOf({ deltas: script.holdAfter });
  const endings = [];
  const openOne = () =>
    new Promise((resolve, reject) => {
      const ending = chat(server, { script }, (text) => text === heldText && resolve());
      ending.catch(reject);
      endings.push(ending);
    });
  await repeat({ clients: OPENING_AT_ONCE, runs: streams }, openOne);
  const result = await whileOpen?.();
  await get(`${server.providerUrl}/release`);
  await Promise.all(endings);
  return result;
}
