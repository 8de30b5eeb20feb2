import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * A TCP proxy to a server. For each piece of a reply, `fate(text)` may say `cut` to close the connection in its place,
 * `half` to close it in the middle of it, or `freeze` to let nothing more through and leave it open.
 */
export async function badNetwork(url, fate) {
  const { port } = await proxyTo(url, (near, far) => {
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
  return `http://127.0.0.1:${port}`;
}

const CHANGED_ROWS = /(INSERT 0|UPDATE|DELETE) [1-9]\d*\0/;
/** PostgreSQL's ReadyForQuery, outside a transaction. */
const IDLE = 'Z\0\0\0\x05I';

/**
 * A TCP proxy to PostgreSQL that breaks one connection at a commit. Only commits that change rows count, and not a lease's.
 *
 * - `loseReply(n)` lets the nth from now happen, and closes the connection in place of the reply.
 * - `holdCommit()` closes it in place of the next COMMIT. It resolves with ways to `deliver` that late, or `drop` it.
 * - `cut()` closes every connection, and takes no more until `mend()`. `cutAfterCommit()` lets one more reply through first.
 */
export async function badPostgres(url) {
  let onCommit;
  let onReply;
  let isCut = false;
  const { port, closeAll } = await proxyTo(url, (near, far) => {
    let [hasWritten, isForLeases, isHeld] = [false, false, false];
    near.on('close', () => isHeld || far.destroy());
    far.on('close', () => near.destroy());
    if (isCut) return near.destroy();
    near.on('data', (bytes) => {
      isForLeases ||= /INSERT INTO \S*nodes|lease_ms WHERE id/.test(bytes);
      if (!(onCommit && hasWritten && bytes.includes('COMMIT'))) return far.write(bytes);
      isHeld = true;
      near.destroy();
      onCommit({ deliver: () => far.end(bytes), drop: () => far.destroy() });
      onCommit = undefined;
    });
    far.on('data', (bytes) => {
      const text = bytes.toString('latin1');
      hasWritten ||= !isForLeases && CHANGED_ROWS.test(text);
      const commits = hasWritten && text.endsWith(IDLE);
      if (commits) hasWritten = false;
      return commits && onReply?.() ? near.destroy() : near.write(bytes);
    });
  });
  const cut = () => {
    isCut = true;
    closeAll();
  };
  return {
    url: Object.assign(new URL(url), { port }).href,
    /** `then` is called as the reply is lost. */
    loseReply(nth, then) {
      let seen = 0;
      onReply = () => {
        if (++seen === nth) then?.();
        return seen === nth;
      };
    },
    holdCommit: () =>
      new Promise((resolve) => {
        onCommit = resolve;
      }),
    cut,
    cutAfterCommit() {
      onReply = () => queueMicrotask(cut);
    },
    mend() {
      isCut = false;
      onReply = undefined;
    },
  };
}

/** `join` is given the two sockets of each connection. */
async function proxyTo(url, join) {
  const sockets = new Set();
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect(new URL(url).port, '127.0.0.1').setNoDelay();
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    join(near, far);
  });
  const closeAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    proxy.close();
    closeAll();
  });
  return { port: proxy.address().port, closeAll };
}
