import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { Api } from './api.js';
import { until } from './stream.js';
import { folder } from './world.js';

export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

export function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy()));
    socket.on('error', () => resolve(false));
  });
}

/** Runs the real nginx with this text as its `http` block, until the test ends. */
export async function startNginx(http, port) {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  const path = folder({
    'nginx.conf': `daemon off; pid nginx.pid; events { worker_connections 4096; } http { access_log off; ${temporary.join(' ')}\n${http}\n}`,
  });
  chmodSync(path, 0o755);
  const child = spawn('nginx', ['-p', path, '-c', 'nginx.conf', '-e', 'stderr'], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  await once(child, 'spawn').catch(() =>
    Promise.reject(new Error('The system tests need nginx. Install it: apt-get install nginx')),
  );
  let output = '';
  child.stderr.on('data', (chunk) => {
    output += chunk;
  });
  const exited = once(child, 'close');
  onTestFinished(() => child.kill() && exited);
  await until(() =>
    child.exitCode === null ? isListening(port) : Promise.reject(new Error(`nginx did not start: ${output}`)),
  );
}

/** A stock `proxy_pass` in front of a server. */
export async function behindNginx(api, directives = '') {
  const port = await freePort();
  await startNginx(`server { listen 127.0.0.1:${port}; location / { proxy_pass ${api.url}; ${directives} } }`, port);
  return new Api(`http://127.0.0.1:${port}`);
}
