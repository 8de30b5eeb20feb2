// Loaded into every server with `--import`, so that all are measured by the same code and none has to know.
import { setTimeout as sleep } from 'node:timers/promises';

const readings = {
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
