const PAGES_PER_MB = 16;

// Node has this global, but TypeScript declares it only for browsers.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
};

/**
 * All the memory that the engine gets. QuickJS's own limit miscounts in WebAssembly, while this one cannot be passed.
 * Pages cost nothing until they are written to.
 */
export class FixedMemory extends WebAssembly.Memory {
  /** An engine without memory may be unable even to build the error that says so. */
  ranOut = false;

  constructor(megabytes: number) {
    super({ initial: megabytes * PAGES_PER_MB, maximum: megabytes * PAGES_PER_MB });
  }

  override grow(pages: number): number {
    this.ranOut = true;
    return super.grow(pages);
  }
}
