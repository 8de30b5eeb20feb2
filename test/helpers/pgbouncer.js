import { spawn } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { freePort } from './free-port.js';
import { isListening } from './nginx-server.js';
import { serverAccount } from './postgres-server.js';
import { until } from './stream.js';
import { folder } from './world.js';

/** Puts the real PgBouncer in front of a database until the test ends, and returns the address to use. */
export async function behindPgBouncer(url, settings) {
  const { port: serverPort, username, password, pathname } = new URL(url);
  const port = await freePort();
  const cwd = folder({
    users: `"${username}" "${password}"\n`,
    'pgbouncer.ini': [
      '[databases]',
      `${pathname.slice(1)} = host=127.0.0.1 port=${serverPort}`,
      '[pgbouncer]',
      ...Object.entries({
        listen_addr: '127.0.0.1',
        listen_port: port,
        unix_socket_dir: '',
        auth_type: 'scram-sha-256',
        auth_file: 'users',
        ...settings,
      }).map(([name, value]) => `${name} = ${value}`),
      '',
    ].join('\n'),
  });
  chmodSync(cwd, 0o755);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn('pgbouncer', ['pgbouncer.ini'], { ...serverAccount(), cwd, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  child.stderr.on('data', (chunk) => {
    output += chunk;
  });
  child.on('error', () => {
    output = 'it is missing. Install it: apt-get install pgbouncer';
  });
  await until(async () => child.exitCode !== null || (await isListening(port)));
  if (child.exitCode !== null) throw new Error(`PgBouncer did not start: ${output}`);
  return Object.assign(new URL(url), { port }).href;
}
