import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { listen } from './web-server.js';

/**
 * A proxy that notes its tunnels. Each leads to the port that was asked for, on loopback, whatever the host.
 * While `refusal` is a status, that is its answer.
 */
export async function startProxy() {
  const proxy = Object.assign(await listen((_, response) => response.writeHead(405).end()), { targets: [] });
  const tunnels = new Set();
  onTestFinished(() => {
    for (const socket of tunnels) socket.destroy();
  });
  proxy.server.on('connect', ({ url }, near) => {
    proxy.targets.push(url);
    near.on('error', () => {});
    tunnels.add(near);
    if (proxy.refusal) return near.end(`HTTP/1.1 ${proxy.refusal} No\r\n\r\n`);
    const far = connect(url.split(':').at(-1), '127.0.0.1', () => near.write('HTTP/1.1 200 OK\r\n\r\n'));
    far.on('error', () => near.destroy());
    near.on('close', () => far.destroy());
    return near.pipe(far).pipe(near);
  });
  return proxy;
}
