// Jobs for the tests of `Processes`.

import { writeFileSync } from 'node:fs';
import { retireProcess, serveJobs } from '../../src/support/process-jobs.ts';

const JOBS = {
  pid: () => process.pid,
  echo: (input) => input.toString(),
  env: () => ({ ...process.env }),
  retire: () => retireProcess() ?? process.pid,
  throw: () => JSON.parse('{'),
  fillHeap() {
    for (const kept = []; ; ) kept.push(Array(100_000).fill(0.5));
  },
  growWasm(megabytes) {
    try {
      return new WebAssembly.Memory({ initial: 1 }).grow(16 * Number(megabytes)) === 1;
    } catch {
      return false;
    }
  },
  spin(pidFile) {
    writeFileSync(pidFile.toString(), String(process.pid));
    for (;;);
  },
};

serveJobs(async (job, input) => JOBS[job](input));
