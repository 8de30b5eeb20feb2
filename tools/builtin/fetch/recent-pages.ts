import { clock } from '../../../src/support/clock.ts';
import type { Page } from './page-reader.ts';

const KEPT_MS = 15 * 60_000;
const MAX_CHARS = 10_000_000;

/** Pages as each owner last got them, so that reading on costs no download, and positions and numbers stay true. */
export class RecentPages {
  /** The oldest first. */
  readonly #kept = new Map<string, { page: Page; chars: number; until: number }>();
  #chars = 0;

  get(owner: string, url: string): Page | undefined {
    const kept = this.#kept.get(JSON.stringify([owner, url]));
    return kept && kept.until > clock.now() ? kept.page : undefined;
  }

  /** Under the address that was asked for, and the one at which the redirects ended. */
  keep(owner: string, asked: string, page: Page): void {
    const chars = page.links.reduce(
      (total, link) => total + link.length,
      asked.length + page.url.length + page.text.length,
    );
    for (const url of new Set([asked, page.url])) {
      const key = JSON.stringify([owner, url]);
      this.#forget(key);
      this.#kept.set(key, { page, chars, until: clock.now() + KEPT_MS });
      this.#chars += chars;
    }
    for (const [key, { until }] of this.#kept) {
      if (this.#chars <= MAX_CHARS && until > clock.now()) break;
      this.#forget(key);
    }
  }

  #forget(key: string): void {
    this.#chars -= this.#kept.get(key)?.chars ?? 0;
    this.#kept.delete(key);
  }
}
