// Simulates each seed that its parent sends.

import { pathToFileURL } from 'node:url';

const loading = import(pathToFileURL(process.argv[2]));
// Ctrl-C reaches this process too, and its parent wants the seed finished.
process.on('SIGINT', () => {});

let used;
process.on('message', async ({ seed, until }) => {
  const result = await (await loading).simulate(seed, { until });
  const { user, system } = process.cpuUsage(used);
  used = process.cpuUsage();
  process.send({ ...result, cpuMs: (user + system) / 1000 });
});
