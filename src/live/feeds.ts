import { initialState, type RunState } from '../log/state.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Admission, AdmissionRule, NewRun } from '../store/admission.ts';
import type { Posting, Remembered } from '../store/inbox-store.ts';
import type { Store } from '../store/store.ts';
import { isId } from '../support/ids.ts';
import { quote } from '../support/text.ts';
import { Feed, type FeedKeeper } from './feed.ts';

export const noSuchRun = (id: string): Refusal => new Refusal('not_found', `There is no run ${quote(id)}.`);

/** The runs that someone in this process is writing or reading, each in memory once. */
export class Feeds implements FeedKeeper {
  onFollowed: FeedKeeper['onFollowed'] = () => {};
  readonly #feeds = new Map<string, Feed>();
  readonly #store: Store;
  #closed = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Lends out a run's feed, brought up to date. */
  async use<T>(id: string, work: (feed: Feed) => T | Promise<T>): Promise<T> {
    const known = this.#feeds.get(id);
    const stored = known || !isId(id) ? undefined : await this.#store.runs.readLog(id, 0);
    const start = stored?.rows[0]?.[0];
    const feed = known ?? (start?.type === 'run.started' ? this.adopt(initialState(id, start)) : undefined);
    if (!feed) throw noSuchRun(id);
    feed.hold();
    try {
      if (stored) feed.absorb(stored, 0);
      else if (!(await this.refresh(feed))) throw noSuchRun(id);
      if (this.#closed) feed.break();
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
    const feed = this.#feeds.get(state.id) ?? new Feed(state, this);
    this.#feeds.set(state.id, feed);
    return feed;
  }

  /** Stores a new run, or joins the request to one that exists. */
  async admit(run: NewRun, rule: AdmissionRule): Promise<Admission> {
    const admission = await this.#store.runs.create(run, rule);
    this.peek(admission.runId)?.notePosted(admission.posted ?? 0);
    return admission;
  }

  /** Posts to a run's inbox. Its feed must know of that, or a reader would take the pause before it for the ending. */
  async post(feed: Feed, postings: Posting[], remember?: Remembered): Promise<void> {
    feed.notePosted(await this.#store.inbox.post(feed.state, postings, remember));
  }

  /** A run's feed, if it is in memory. */
  peek(id: string): Feed | undefined {
    return this.#feeds.get(id);
  }

  /** Reads what other processes have written since. False if the run is gone. */
  async refresh(feed: Feed): Promise<boolean> {
    if (feed.isDriven) return true;
    const from = feed.rows;
    const stored = await this.#store.runs.readLog(feed.state.id, from);
    if (stored) feed.absorb(stored, from);
    else feed.markDeleted();
    return stored !== undefined;
  }

  /** The runs that are read here and not driven here. One that has ended can still be deleted. */
  followed(): Feed[] {
    return [...this.#feeds.values()].filter(({ isDriven }) => !isDriven);
  }

  /** Lets every reader go, also one that is still to come, so that it reconnects. */
  close(): void {
    this.#closed = true;
    for (const feed of this.#feeds.values()) feed.break();
  }

  forget(feed: Feed): void {
    if (this.#feeds.get(feed.state.id) === feed) this.#feeds.delete(feed.state.id);
  }
}
