import type { Attempt } from '../../log/entries.ts';
import type { HostedResult, ModelOutcome, ModelSink, TokenCounts } from '../../model/provider.ts';
import { estimateText, sum } from '../../model/tokens.ts';
import type { Source } from '../../protocol/events.ts';
import { clock } from '../../support/clock.ts';
import { head } from '../../support/text.ts';
import { STEP_CHARS } from './answer-limit.ts';

/** The part of a sink that measures an attempt. What becomes of the answer is for a subclass to say. */
export abstract class AttemptSink implements ModelSink {
  /** In characters. Every real event adds to it, so the stall timer watches it too. */
  size = 0;
  #maxSize = Infinity;
  #onFull: (() => void) | undefined;
  readonly #startedAt = clock.monotonic();
  #firstTokenMs: number | undefined;
  #counts: TokenCounts | undefined;
  #countsAreFinal = false;
  #providerRequestId: string | undefined;

  abstract thinking(delta: string): void;
  abstract text(delta: string): void;
  abstract openCall(id: string, name: string): number;
  abstract callArguments(call: number, delta: string): void;
  abstract openHostedCall(id: string, name: string): number;
  abstract hostedResult(id: string, result: HostedResult): void;
  abstract cite(source: Source): void;
  abstract settingIgnored(setting: string, reason: string): void;

  /** The answer has come whole. */
  abstract complete(outcome: ModelOutcome): void;

  /** Ends the answer. Gives the steps that were still open, and all that the model wrote. */
  protected abstract finish(): { open: Attempt['open']; written: string[] };

  /** The provider's error as callers may see it. */
  censor(error: unknown, _provider: string): unknown {
    return error;
  }

  usage(counts: TokenCounts, final: boolean): void {
    this.#counts = counts;
    this.#countsAreFinal = final;
  }

  requestId(id: string): void {
    this.#providerRequestId = id;
  }

  alive(): void {
    this.#grow(1);
  }

  /** Nothing beyond this size is taken. `onFull` is called as soon as more comes. */
  limit(maxSize: number, onFull?: () => void): void {
    this.#maxSize = maxSize;
    this.#onFull = onFull;
  }

  /** What to log of the attempt. `estimatePrompt` is absent where the provider turned it away, and so charged nothing. */
  close(model: string, estimatePrompt?: () => number): Attempt {
    const { open, written } = this.finish();
    const counts = this.#counts;
    const firstTokenMs = this.#firstTokenMs;
    const attempt = { model, requestId: this.#providerRequestId, durationMs: this.#elapsed(), firstTokenMs, open };
    if (counts && this.#countsAreFinal) return { ...attempt, tokens: counts };
    if (!estimatePrompt) return { ...attempt, tokens: { prompt: 0, completion: 0 } };
    const completion = Math.max(counts?.completion ?? 0, sum(written, estimateText));
    return {
      ...attempt,
      tokens: { ...counts, prompt: counts?.prompt || estimatePrompt(), completion },
      estimated: true,
    };
  }

  /** Counts a delta, and gives the part of it that there is room for. */
  protected admit(delta: string): string {
    const room = this.#maxSize - this.size;
    return this.#grow(delta.length) ? delta : head(delta, Math.max(0, room));
  }

  /** Counts a step or a citation, and says whether there is room for it. */
  protected admitItem(label = ''): boolean {
    return this.#grow(STEP_CHARS + label.length);
  }

  protected noteFirstToken(): void {
    this.#firstTokenMs ??= this.#elapsed();
  }

  #grow(chars: number): boolean {
    this.size += chars;
    if (this.size <= this.#maxSize) return true;
    this.#onFull?.();
    return false;
  }

  #elapsed(): number {
    return Math.round(clock.monotonic() - this.#startedAt);
  }
}
