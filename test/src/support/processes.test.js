import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Processes } from '../../../src/support/processes.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';

const LIMITS = { atOnce: 1, timeoutMs: 10 * MINUTE, heapMb: 32, wasmMb: 64 };
const folder = mkdtempSync(join(tmpdir(), 'stepstream-processes-'));
const built = (name) => pathToFileURL(join(folder, `${name}.mjs`));

beforeAll(() => {
  const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
  const entryPoints = { script: path('../../helpers/job-script.js'), pool: path('../../../src/support/processes.ts') };
  const options = { bundle: true, platform: 'node', format: 'esm', outExtension: { '.js': '.mjs' } };
  return build({ entryPoints, outdir: folder, ...options });
});
afterAll(() => rmSync(folder, { recursive: true }));

function pool(script = built('script')) {
  const processes = new Processes(script, LIMITS);
  return (job, input = '', signal = new AbortController().signal) => processes.run(job, [Buffer.from(input)], signal);
}

/** An orphan that nobody has reaped yet has ended too. */
function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

async function pidIn(file) {
  await expect.poll(() => readFileSync(file, 'utf8')).not.toBe('');
  return Number(readFileSync(file, 'utf8'));
}

/** Starts a program that runs one job, and has nothing else to wait for. */
function parentOf(job, input) {
  const program = `import { Processes } from '${built('pool')}';
    const processes = new Processes(new URL('${built('script')}'), ${JSON.stringify(LIMITS)});
    console.log(await processes.run('${job}', [Buffer.from(process.argv[1])], new AbortController().signal));
    console.log(process.getActiveResourcesInfo().filter((name) => /Process|Timeout/.test(name)).length);`;
  const parent = spawn(process.execPath, ['--input-type=module', '--eval', program, input], { env: {} });
  onTestFinished(() => parent.kill('SIGKILL'));
  return parent;
}

test('jobs share a process, which ends when it has been idle', async () => {
  const { advance } = testClock();
  const run = pool();
  const [first, second] = await Promise.all([run('pid'), run('pid')]);
  expect([second, isRunning(first)]).toEqual([first, true]);
  advance(10_000);
  await expect.poll(() => isRunning(first)).toBe(false);
  expect(await run('echo', 'again')).toBe('again');
});

test('a process that has retired gets no more jobs', async () => {
  const run = pool();
  expect(await run('retire')).not.toBe(await run('pid'));
});

test("a job does not see the server's variables", async () => {
  expect(await pool()('env')).not.toHaveProperty('PATH');
});

test("WebAssembly's memory is limited", async () => {
  const run = pool();
  expect([await run('growWasm', '60'), await run('growWasm', '70')]).toEqual([true, false]);
});

test.each(['throw', 'fillHeap'])('the job "%s" fails alone', async (job) => {
  const run = pool();
  const [failing, next] = [run(job), run('echo', 'next')];
  await expect(failing).rejects.toThrow(/^failed \(/);
  expect(await next).toBe('next');
});

test('a script that does not start fails its job', async () => {
  await expect(pool(built('missing'))('echo', 'x'.repeat(1_000_000))).rejects.toThrow('failed (exit code 1)');
});

test('an abort ends the job that runs and the one that waits', async () => {
  const run = pool();
  const controller = new AbortController();
  const file = join(folder, 'aborted');
  const jobs = Promise.allSettled([run('spin', file, controller.signal), run('pid', '', controller.signal)]);
  const pid = await pidIn(file);
  controller.abort('Stopped');
  expect((await jobs).map(({ reason }) => reason)).toEqual(['Stopped', 'Stopped']);
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect(await run('echo', 'next')).toBe('next');
});

test('a signal to the whole group leaves the process to its parent', async () => {
  const run = pool();
  const pid = await run('pid');
  process.kill(pid, 'SIGTERM');
  expect(await run('pid')).toBe(pid);
});

test('a job keeps its parent alive, and an idle process does not', async () => {
  const parent = parentOf('pid', '');
  const [output] = await Promise.all([parent.stdout.toArray(), once(parent, 'exit')]);
  const [pid, keptAliveBy] = output.join('').split('\n').map(Number.parseFloat);
  expect([parent.exitCode, keptAliveBy]).toEqual([0, 0]);
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test('a busy process ends when its parent is killed', async () => {
  const file = join(folder, 'orphan');
  const parent = parentOf('spin', file);
  const pid = await pidIn(file);
  parent.kill('SIGKILL');
  await expect.poll(() => isRunning(pid)).toBe(false);
});
