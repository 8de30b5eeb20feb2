export * from '../../src/support/stray-errors.ts';

/** The real one keeps a count and a timer for the whole process, which would carry over from one seed to the next. */
export class Trace {
  run(work) {
    return work();
  }

  close() {}
}
