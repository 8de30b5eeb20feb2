import { Refusal } from '../protocol/refusal.ts';
import type { RunStore, StoredLog } from '../store/run-store.ts';
import { isId } from '../support/ids.ts';
import { quote } from '../support/text.ts';
import { Feed, type FeedKeeper } from './feed.ts';
import { apply } from './fold.ts';
import { initialState, type RunState } from './state.ts';

export const noSuchRun = (id: string): Refusal => new Refusal('not_found', `There is no run ${quote(id)}.`);

/** The runs that someone in this process is writing or reading, each in memory once. */
export class Feeds implements FeedKeeper {
  onFollowed: FeedKeeper['onFollowed'] = () => {};
  private readonly feeds = new Map<string, Feed>();
  private readonly store: RunStore;

  constructor(store: RunStore) {
    this.store = store;
  }

  /** Lends out a run's feed, brought up to date. */
  async use<T>(id: string, work: (feed: Feed) => T | Promise<T>): Promise<T> {
    const known = this.feeds.get(id);
    const stored = known || !isId(id) ? undefined : await this.store.readLog(id, 0);
    const start = stored?.rows[0]?.[0];
    const feed = known ?? (start?.type === 'run.started' ? this.adopt(initialState(id, start)) : undefined);
    if (!feed) throw noSuchRun(id);
    feed.hold();
    try {
      if (stored) absorb(feed, stored, 0);
      else if (!(await this.refresh(feed))) throw noSuchRun(id);
      return await work(feed);
    } finally {
      feed.release();
    }
  }

  /** A view of each of these runs that is still there. */
  async viewEach<View>(ids: string[], view: (feed: Feed) => View): Promise<View[]> {
    const views: View[] = [];
    for (const id of ids) {
      try {
        views.push(await this.use(id, view));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
      }
    }
    return views;
  }

  /** The feed for a state that holds just its first entry. The caller must hold it. */
  adopt(state: RunState): Feed {
    const feed = this.feeds.get(state.id) ?? new Feed(state, this);
    this.feeds.set(state.id, feed);
    return feed;
  }

  /** A run's feed, if it is in memory. */
  peek(id: string): Feed | undefined {
    return this.feeds.get(id);
  }

  /** Reads what other processes have written since. False if the run is gone. */
  async refresh(feed: Feed): Promise<boolean> {
    if (feed.driven) return true;
    const from = feed.rows;
    const stored = await this.store.readLog(feed.state.id, from);
    if (stored) absorb(feed, stored, from);
    else feed.break();
    return stored !== undefined;
  }

  /** The unfinished runs that are read here and not driven here. */
  followed(): Feed[] {
    return [...this.feeds.values()].filter(({ driven, state }) => !driven && !state.ended);
  }

  /** Lets every reader go, so that it reconnects. */
  close(): void {
    for (const feed of this.feeds.values()) feed.break();
  }

  forget(feed: Feed): void {
    if (this.feeds.get(feed.state.id) === feed) this.feeds.delete(feed.state.id);
  }
}

/** Another read may have got in first, so rows that the feed has by now are passed over. */
function absorb(feed: Feed, { rows, queued, posted }: StoredLog, from: number): void {
  feed.notePosted(posted);
  if (feed.driven || feed.broken) return;
  for (const entries of rows.slice(feed.rows - from)) {
    for (const entry of entries) apply(feed.state, entry);
    feed.rows++;
  }
  for (const step of feed.drafts.keys())
    if ((feed.state.steps[step]?.status ?? 'streaming') !== 'streaming') feed.drafts.delete(step);
  feed.queued = queued;
  feed.committed = feed.state.changes.length;
  feed.wake();
}
