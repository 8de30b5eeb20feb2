// `npm run bench`. Progress goes to stderr and the table to stdout; docs/performance.md explains the method.
import { describeMachine, formatTable } from './harness/report.js';
import { runWorkload } from './harness/rounds.js';
import { startServer } from './harness/server-process.js';
import { parseOptions, USAGE } from './options.js';

let options;
try {
  options = parseOptions(process.argv.slice(2));
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}

const provider = await startServer(new URL('./provider/server.js', import.meta.url));
const results = [];
try {
  for (const workload of options.workloads) {
    results.push({ workload, samples: await runWorkload(workload, { ...options, providerUrl: provider.url }) });
  }
} finally {
  await provider.stop();
  // What was measured before a failure is still worth seeing.
  if (results.length > 0) console.log(`\n${formatTable(results, options.contestants)}\n\n${describeMachine()}`);
}
