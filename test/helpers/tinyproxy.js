import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { freePort } from './free-port.js';
import { until } from './stream.js';
import { folder } from './world.js';

/** The real Tinyproxy, which asks for a password. `tunnels()` are the hosts and ports that it has been asked for. */
export async function startTinyproxy() {
  const port = await freePort();
  const config = `Listen 127.0.0.1\nPort ${port}\nBasicAuth ann sesame\nLogLevel Info\n`;
  const child = spawn('tinyproxy', ['-d', '-c', 'proxy.conf'], { cwd: folder({ 'proxy.conf': config }) });
  let log = '';
  child.stdout.on('data', (chunk) => {
    log += chunk;
  });
  await once(child, 'spawn').catch((cause) => {
    throw new Error('Tinyproxy is missing. Install it: apt-get install tinyproxy-bin', { cause });
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  await until(() => log.includes('Accepting connections'));
  return {
    url: `http://ann:sesame@127.0.0.1:${port}`,
    tunnels: () => [...new Set([...log.matchAll(/: CONNECT (\S+) HTTP/g)].map(([, target]) => target))].sort(),
  };
}
