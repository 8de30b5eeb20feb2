// Loaded into every server with `--import`, so that all are measured by the same code and none has to know.
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';

let peakHeap = 0;

const readings = {
  /** The heap as it is without garbage. From now on its peak is noted, garbage included. */
  watchHeap() {
    globalThis.gc();
    setInterval(readings.peakHeap, 2).unref();
    return readings.peakHeap();
  },
  peakHeap() {
    peakHeap = Math.max(peakHeap, getHeapStatistics().used_heap_size);
    return peakHeap;
  },
  cpuMicroseconds() {
    const { user, system } = process.cpuUsage();
    return user + system;
  },
  async memoryBytes() {
    // What finalizers and weak references hold is only freed by a later collection.
    for (let pass = 0; pass < 3; pass++) {
      globalThis.gc();
      await sleep(50);
    }
    const { heapUsed, external, rss } = process.memoryUsage();
    return { live: heapUsed + external, resident: rss };
  },
};

process.on('message', async (name) => process.send(await readings[name]()));

// Ends the server with the benchmark, however that ends. Unlike a signal, this lets Node write a CPU profile.
process.on('disconnect', () => process.exit());
