import { keepRecent } from '../../src/support/caches.ts';
import { clock } from '../../src/support/clock.ts';
import type { Concession } from './concession.ts';

/** After this a request tries everything again: the model behind a name may have changed. */
const KEEP_MS = 60 * 60 * 1000;
/** Callers choose the models and the values, so both are capped. */
const MOST_MODELS = 256;
const MOST_PER_MODEL = 32;

/** The concessions that have worked, by model, so that a request is not refused first every time. */
export class ConcessionMemory {
  readonly #byModel = new Map<string, { concessions: Concession[]; until: number }>();

  recall(model: string): readonly Concession[] {
    const known = this.#byModel.get(model);
    return known && known.until > clock.monotonic() ? known.concessions : [];
  }

  keep(model: string, made: readonly Concession[]): void {
    const known = this.recall(model);
    const fresh = made.filter(({ key, once }) => !once && !known.some((other) => other.key === key));
    if (fresh.length === 0) return;
    const until = (known.length > 0 && this.#byModel.get(model)?.until) || clock.monotonic() + KEEP_MS;
    keepRecent(this.#byModel, model, { concessions: [...known, ...fresh].slice(-MOST_PER_MODEL), until }, MOST_MODELS);
  }
}
