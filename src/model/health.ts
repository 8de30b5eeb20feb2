import { clock } from '../support/clock.ts';
import { ProviderError } from './provider.ts';

const FAILURES_IN_A_ROW = 3;
const REST_MS = 30_000;

/** Remembers, for this process, which providers keep failing. */
export class ProviderHealth {
  readonly #failures = new Map<string, { count: number; lastAt: number }>();

  /** Notes how a model call ended, after its retries. */
  note(provider: string, error: unknown): void {
    // A refused request says nothing about the provider: one caller must not be able to close it to all.
    const down =
      error instanceof ProviderError && error.code !== 'provider_rejected' && error.code !== 'context_overflow';
    if (down)
      this.#failures.set(provider, {
        count: (this.#failures.get(provider)?.count ?? 0) + 1,
        lastAt: clock.monotonic(),
      });
    else if (error === undefined) this.#failures.delete(provider);
  }

  isResting(provider: string): boolean {
    const record = this.#failures.get(provider);
    return record !== undefined && record.count >= FAILURES_IN_A_ROW && clock.monotonic() - record.lastAt < REST_MS;
  }
}
