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

  get isIdle(): boolean {
    return this.#line.length === 0;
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

/** A semaphore for each key, kept only while it is in use. */
export class Semaphores {
  readonly #limit: number;
  readonly #inUse = new Map<string, Semaphore>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  acquire(key: string): Permit {
    const semaphore = this.#inUse.get(key) ?? new Semaphore(this.#limit);
    this.#inUse.set(key, semaphore);
    const permit = semaphore.acquire();
    const release = () => {
      permit.release();
      if (semaphore.isIdle) this.#inUse.delete(key);
    };
    return { granted: permit.granted, release };
  }

  /** Does the work with a permit for this key. Without a key it waits for nothing. */
  async use<T>(key: string | undefined, work: () => Promise<T>): Promise<T> {
    if (key === undefined) return work();
    const { granted, release } = this.acquire(key);
    await granted;
    return work().finally(release);
  }

  isInUse(key: string): boolean {
    return this.#inUse.has(key);
  }
}
