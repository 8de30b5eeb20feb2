import type { Health } from '../protocol/admin.ts';
import { clock } from '../support/clock.ts';
import { ProviderError } from './provider.ts';

const FAILURES_IN_A_ROW = 3;
const REST_MS = 30_000;

interface CallRecord {
  /** In a row. */
  failures: number;
  succeededAt?: number;
  hasRejected?: boolean;
  failed?: { at: number; monotonic: number; code: string; message: string };
}

const iso = (time?: number) => (time === undefined ? undefined : new Date(time).toISOString());

/** Remembers, for this process, which providers keep failing. */
export class ProviderHealth {
  readonly #records = new Map<string, CallRecord>();

  /** Notes how a model call ended, after its retries. */
  note(provider: string, error: unknown): void {
    const record = this.#records.get(provider) ?? { failures: 0 };
    this.#records.set(provider, record);
    // A refused request says nothing about the provider: one caller must not be able to close it to all.
    const down =
      error instanceof ProviderError && error.code !== 'provider_rejected' && error.code !== 'context_overflow';
    if (down) {
      record.failures++;
      // An answer that the message quotes is its owner's, and would outlive their erasure here.
      const message = error.about ? 'Its answer could not be used.' : error.message;
      record.failed = { at: clock.now(), monotonic: clock.monotonic(), code: error.code, message };
    } else if (error instanceof ProviderError) {
      record.hasRejected = true;
    } else if (error === undefined) {
      record.failures = 0;
      record.succeededAt = clock.now();
    }
  }

  isResting(provider: string): boolean {
    const { failures = 0, failed } = this.#records.get(provider) ?? {};
    return failed !== undefined && failures >= FAILURES_IN_A_ROW && clock.monotonic() - failed.monotonic < REST_MS;
  }

  report(name: string): Health['providers'][number] {
    const { failures = 0, succeededAt, hasRejected, failed } = this.#records.get(name) ?? {};
    const whenFailing = this.isResting(name) ? 'resting' : 'failing';
    const beforeSuccess = hasRejected ? 'rejecting' : 'unused';
    return {
      name,
      status: failures > 0 ? whenFailing : succeededAt === undefined ? beforeSuccess : 'ok',
      failures,
      succeeded_at: iso(succeededAt),
      failed_at: iso(failed?.at),
      error: failed && { code: failed.code, message: failed.message },
    };
  }
}
