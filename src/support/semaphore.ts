export interface Permit {
  granted: Promise<void>;
  /** Gives the permit back, or stops waiting for it. To be called once. */
  release(): void;
}

/** Lets a limited number through at once, in the order in which they came. */
export class Semaphore {
  readonly #limit: number;
  /** The holders, and behind them those who wait. */
  readonly #line: (() => void)[] = [];

  constructor(limit: number) {
    this.#limit = limit;
  }

  acquire(): Permit {
    let grant = () => {};
    const granted = new Promise<void>((resolve) => {
      grant = resolve;
    });
    if (this.#line.push(grant) <= this.#limit) grant();
    const release = () => {
      this.#line.splice(this.#line.indexOf(grant), 1);
      this.#line[this.#limit - 1]?.();
    };
    return { granted, release };
  }
}
