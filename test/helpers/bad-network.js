import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * A TCP proxy to a server. For each piece of a reply, `fate(text)` may say `cut` to close the connection in its place,
 * `half` to close it in the middle of it, or `freeze` to let nothing more through and leave it open.
 */
export async function badNetwork(url, fate) {
  const sockets = new Set();
  const proxy = createServer((near) => {
    const far = connect(new URL(url).port, '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    near.on('close', () => far.destroy()).pipe(far);
    far
      .on('end', () => near.end())
      .on('data', (bytes) => {
        const verdict = fate(bytes.toString());
        if (!verdict) return near.write(bytes);
        far.destroy();
        return verdict === 'freeze' || near.end(bytes.subarray(0, verdict === 'half' ? bytes.length >> 1 : 0));
      });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  return `http://127.0.0.1:${proxy.address().port}`;
}
