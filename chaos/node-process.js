import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const CLI = fileURLToPath(new URL('../dist/app/cli.js', import.meta.url));

/** A node, which comes back at the same address each time it is started. */
export class NodeProcess {
  /** Exits that nobody asked for, and shutdowns that did not end with 0. */
  badExits = [];

  constructor(port, cwd, env) {
    this.url = `http://127.0.0.1:${port}`;
    Object.assign(this, { port, cwd, env });
    process.on('exit', () => this.signal('SIGKILL'));
  }

  start() {
    this.child = spawn(process.execPath, [CLI], { cwd: this.cwd, env: { ...this.env, PORT: this.port } });
    this.stoppedBy = undefined;
    let output = '';
    this.exited = once(this.child, 'close').then(([code, signal]) => {
      const isExpected = this.stoppedBy === 'SIGKILL' || (this.stoppedBy === 'SIGTERM' && code === 0);
      if (!isExpected) this.badExits.push(`${this.url} exited with ${code ?? signal}:\n${output}`);
    });
    return new Promise((resolve, reject) => {
      const read = (chunk) => {
        output = (output + chunk).slice(-4000);
        if (output.includes('listening on')) resolve();
      };
      this.child.stdout.on('data', read);
      this.child.stderr.on('data', read);
      this.exited.then(() => reject(new Error(`A node did not start:\n${output}`)));
    });
  }

  signal(name) {
    this.child?.kill(name);
  }

  async restart(signal) {
    await this.stop(signal);
    await this.start();
  }

  stop(signal) {
    this.stoppedBy = signal;
    this.signal(signal);
    return this.exited;
  }
}
