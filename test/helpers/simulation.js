import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** The simulation's command, in a process of its own: it takes over the clock and the uncaught errors. */
export async function simulate(...args) {
  const child = spawn(process.execPath, ['simulation/run.js', ...args]);
  onTestFinished(() => child.kill());
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const [status] = await once(child, 'close');
  return { status, output };
}
