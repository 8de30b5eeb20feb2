import { Refusal } from '../protocol/refusal.ts';
import type { RunStore } from '../store/run-store.ts';
import { isId } from '../support/ids.ts';
import { quote } from '../support/text.ts';
import type { Logged } from './entries.ts';
import { Feed } from './feed.ts';
import { apply } from './fold.ts';
import { initialState, type RunState } from './state.ts';

export const noSuchRun = (id: string): Refusal => new Refusal('not_found', `There is no run ${quote(id)}.`);

/** The runs that someone in this process is writing or reading, each in memory once. */
export class Feeds {
  private readonly feeds = new Map<string, Feed>();
  private readonly store: RunStore;

  constructor(store: RunStore) {
    this.store = store;
  }

  /** Lends out a run's feed, brought up to date. */
  async use<T>(id: string, work: (feed: Feed) => T | Promise<T>): Promise<T> {
    const known = this.feeds.get(id);
    const stored = known || !isId(id) ? undefined : await this.store.readLog(id, 0);
    const start = stored?.[0]?.[0];
    const feed = known ?? (start?.type === 'run.started' ? this.adopt(initialState(id, start)) : undefined);
    if (!feed) throw noSuchRun(id);
    feed.hold();
    try {
      if (stored) this.absorb(feed, stored, 0);
      else if (!(await this.refresh(feed))) throw noSuchRun(id);
      return await work(feed);
    } finally {
      feed.release();
    }
  }

  /** The feed for a state that holds just its first entry. The caller must hold it. */
  adopt(state: RunState): Feed {
    const feed = this.feeds.get(state.id) ?? new Feed(state, this.forget);
    this.feeds.set(state.id, feed);
    return feed;
  }

  /** Reads what other processes have written since. False if the run is gone. */
  async refresh(feed: Feed): Promise<boolean> {
    if (feed.driven) return true;
    // Starting at the last known row tells a deleted run from an unchanged one.
    const from = feed.rows - 1;
    const rows = await this.store.readLog(feed.state.id, from);
    if (rows.length === 0) feed.break();
    else this.absorb(feed, rows, from);
    return rows.length > 0;
  }

  async refreshAll(): Promise<void> {
    for (const feed of [...this.feeds.values()]) if (!feed.driven && !feed.state.ended) await this.refresh(feed);
  }

  /** Lets every reader go, so that it reconnects. */
  close(): void {
    for (const feed of this.feeds.values()) feed.break();
  }

  private absorb(feed: Feed, rows: Logged[][], from: number): void {
    if (feed.driven || feed.broken) return;
    for (const entries of rows.slice(feed.rows - from)) {
      for (const entry of entries) apply(feed.state, entry);
      feed.rows++;
    }
    feed.committed = feed.state.changes.length;
    feed.wake();
  }

  private readonly forget = (feed: Feed): void => {
    if (this.feeds.get(feed.state.id) === feed) this.feeds.delete(feed.state.id);
  };
}
