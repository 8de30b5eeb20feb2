// A thread that asks for `/health` until it is told to stop. On the thread that reads every stream, it would time that one.
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData as url } from 'node:worker_threads';
import { get } from './client.js';

const INTERVAL_MS = 50;

let isWanted = true;
let slowest = 0;
parentPort.once('message', () => {
  isWanted = false;
});
// The first loads this thread's HTTP client.
await get(url);
parentPort.postMessage('ready');
while (isWanted) {
  const askedAt = performance.now();
  await get(url);
  slowest = Math.max(slowest, performance.now() - askedAt);
  await sleep(INTERVAL_MS);
}
parentPort.postMessage(slowest);
