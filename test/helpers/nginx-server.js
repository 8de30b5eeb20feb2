// A private nginx. The chaos run uses this too, so it imports nothing of vitest's.

import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './free-port.js';
import { http2Fetch } from './http2-fetch.js';

const SHIPPED_CONFIG = new URL('../../deploy/nginx.conf', import.meta.url);

export function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(socket.destroy()));
    socket.on('error', () => resolve(false));
  });
}

/** Runs the real nginx in a temporary folder. `httpBlock` is given that folder. */
export async function runNginx(port, httpBlock) {
  const folder = mkdtempSync(join(tmpdir(), 'stepstream-nginx-'));
  chmodSync(folder, 0o755);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; pid nginx.pid; events { worker_connections 4096; }
     http { access_log off; ${temporary.join(' ')}\n${httpBlock(folder)}\n}`,
  );
  const child = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  function stop() {
    process.off('exit', stop);
    child.kill();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
  process.on('exit', stop);
  let output = '';
  child.stderr.on('data', (chunk) => {
    output += chunk;
  });
  child.on('error', () => {
    output = 'it is missing. Install it: apt-get install nginx';
  });
  while (!(await isListening(port))) {
    await sleep(10);
    if (child.exitCode === null) continue;
    stop();
    throw new Error(`nginx did not start: ${output}`);
  }
  return { folder, stop };
}

/** Runs deploy/nginx.conf in front of these nodes, with only its addresses and paths changed. */
export async function runShippedNginx(nodeUrls) {
  const port = await freePort();
  const { folder, stop } = await runNginx(port, (folder) => {
    makeCertificate(folder);
    return readFileSync(SHIPPED_CONFIG, 'utf8')
      .replace(/(?: *server node\d:3000(.*)\n)+/, (_, flags) =>
        nodeUrls.map((url) => `server ${new URL(url).host}${flags}\n`).join(''),
      )
      .replace('listen 443', `listen 127.0.0.1:${port}`)
      .replaceAll(/\/etc\/nginx\/tls|\/var\/log\/nginx/g, folder);
  });
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  return { url: `https://127.0.0.1:${port}/stepstream`, fetch: http2Fetch(read('fullchain.pem')), read, stop };
}

function makeCertificate(cwd) {
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=stepstream
    -addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem`;
  execFileSync('openssl', command.split(/\s+/), { cwd, stdio: 'pipe' });
}
