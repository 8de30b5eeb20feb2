import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below the ports that a system gives to whoever listens on port 0 or connects. */
const PORTS = [20_000, 32_768];

/** A loopback port that stays free until its taker listens there, and again whenever that has stopped. */
export async function freePort() {
  for (;;) {
    const port = randomInt(...PORTS);
    if (await reserve(port)) return port;
  }
}

/** Holding the UDP port of the same number keeps other callers away, in any process, until this one ends. */
async function reserve(port) {
  const lock = createSocket('udp4').bind(port, '127.0.0.1').unref();
  try {
    await once(lock, 'listening');
    const probe = createServer().listen(port, '127.0.0.1');
    await once(probe, 'listening');
    await once(probe.close(), 'close');
    return true;
  } catch (error) {
    lock.close();
    if (error.code !== 'EADDRINUSE') throw error;
    return false;
  }
}
