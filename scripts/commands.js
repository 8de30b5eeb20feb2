import { spawnSync } from 'node:child_process';

/** Runs a program, and exits if it fails. Its output goes to stderr, since stdout belongs to the command that follows. */
function run(program, args, options) {
  const { status, error } = spawnSync(program, args, { stdio: ['ignore', process.stderr, process.stderr], ...options });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

export const runNode = (...args) => run(process.execPath, args);

// On Windows npm is a batch file, which only a shell can start.
export const runNpm = (...args) => run('npm', args, { shell: process.platform === 'win32' });
