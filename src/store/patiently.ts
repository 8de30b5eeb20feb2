import { setTimeout as sleep } from 'node:timers/promises';
import { StoreError } from './database.ts';

const RETRY_INTERVAL_MS = 200;

/** Keeps trying a store that is locked or out of reach. The work must be safe to repeat when its outcome is unknown. */
export async function patiently<T>(patienceMs: number, work: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + patienceMs; ; await sleep(RETRY_INTERVAL_MS)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof StoreError && error.passing && Date.now() < deadline)) throw error;
    }
  }
}
