import { Socket } from 'node:net';
import { withinTime } from '../../support/timers.ts';

const GOODBYE_MS = 1000;

/** Makes the sockets for `pg`, which by itself would wait for ever to close one to a silent server. */
export class Sockets {
  readonly #open = new Set<Socket>();

  readonly create = (): Socket => {
    const socket = new Socket().on('close', () => this.#open.delete(socket));
    this.#open.add(socket);
    return socket;
  };

  /** Cuts whatever is still open after the goodbye, or after a short wait for it. */
  async closeAfter(goodbye: Promise<unknown>): Promise<void> {
    try {
      await withinTime(goodbye, GOODBYE_MS);
    } catch {
      // There is nothing more to say to the server either way.
    }
    for (const socket of this.#open) socket.destroy();
  }
}
