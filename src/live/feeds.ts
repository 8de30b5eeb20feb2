import { type Logged, type RunStart, UnknownLog } from '../log/entries.ts';
import { isNotFound, noRoom, Refusal } from '../protocol/refusal.ts';
import type { Admission, AdmissionRule, NewRun } from '../store/admission.ts';
import type { Posting, Remembered } from '../store/inbox-store.ts';
import type { StoredLog } from '../store/run-store.ts';
import type { Store } from '../store/store.ts';
import { isId } from '../support/ids.ts';
import { inMegabytes, type Memory } from '../support/memory.ts';
import { quote } from '../support/text.ts';
import { Feed, type FeedKeeper } from './feed.ts';

export const noSuchRun = (id: string): Refusal => new Refusal('not_found', `There is no run ${quote(id)}.`);

const fromNewerRelease = (): Refusal =>
  new Refusal('newer_release', 'A newer release of Stepstream stored this run, and only a node of it can read it.');

/** The runs that someone in this process is writing or reading, each in memory once. */
export class Feeds implements FeedKeeper {
  onFollowed: FeedKeeper['onFollowed'] = () => {};
  /** Whether the store has left behind a feed that was being driven. By then its driver has gone. */
  isOutdated: (feed: Feed) => Promise<boolean> = async () => false;
  /** Whether other nodes may have taken over what this one drives. */
  mayHaveLostRuns = (): boolean => false;
  readonly #feeds = new Map<string, Feed>();
  /** The runs that are on their way from the store. These promises never reject. */
  readonly #loading = new Map<string, Promise<unknown>>();
  readonly #unknown = new Set<string>();
  readonly #store: Store;
  readonly #memory: Memory;
  #closed = false;

  constructor(store: Store, memory: Memory) {
    this.#store = store;
    this.#memory = memory;
  }

  /**
   * Lends out a run's feed, brought up to date. It refuses to load one for which there is no room, unless room has been
   * made. Work that refuses may be done again.
   */
  async use<T>(id: string, work: (feed: Feed) => T | Promise<T>, { hasRoom = false } = {}): Promise<T> {
    while (this.#loading.has(id)) await this.#loading.get(id);
    const known = this.#feeds.get(id);
    known?.hold();
    const feed = known ?? (await this.#loadOnce(id, hasRoom));
    const wasDriven = feed.isDriven;
    try {
      // Where the store cannot say, memory is the best that there is.
      const isStale = wasDriven && this.mayHaveLostRuns() && (await this.isOutdated(feed).catch(() => false));
      if (!isStale) return await this.#lend(feed, feed === known, work);
    } catch (error) {
      // A driver goes by its memory, and may not know yet that the run has paused, or has gone on elsewhere.
      if (!(wasDriven && error instanceof Refusal && (await this.isOutdated(feed)))) throw error;
    } finally {
      feed.release();
    }
    return this.use(id, work, { hasRoom });
  }

  /** Lends out a copy of a run as it stood at an earlier pause, which is at this position. */
  async useAsAt<T>(live: Feed, position: number, work: (feed: Feed) => T | Promise<T>): Promise<T> {
    const { id, changes } = live.state;
    if (live.isIdle && position === changes.length) return work(live);
    if (!this.#memory.hasRoomFor(live.size.bytes)) throw noRoom({ run_id: id });
    const [[start] = [], ...rows] = (await this.#store.runs.readLog(id, 0))?.rows ?? [];
    if (start?.type !== 'run.started') throw noSuchRun(id);
    const feed = new Feed(id, start, this.#memory, { forget() {}, onFollowed() {} });
    feed.hold();
    try {
      for (const row of rows)
        if (feed.committed < position) feed.absorb({ rows: [row], queued: false, posted: 0 }, feed.rows);
      return await work(feed);
    } finally {
      feed.release();
    }
  }

  /** A view of each of these runs that is still there. */
  async viewEach<View>(ids: string[], view: (feed: Feed) => View | Promise<View>): Promise<View[]> {
    const views: View[] = [];
    for (const id of ids) {
      try {
        views.push(await this.use(id, view));
      } catch (error) {
        if (!isNotFound(error)) throw error;
      }
    }
    return views;
  }

  /** The feed for a run of which just the first entry is known. The caller must hold it. */
  adopt(id: string, start: Logged<RunStart>): Feed {
    const feed = this.#feeds.get(id) ?? new Feed(id, start, this.#memory, this);
    this.#feeds.set(id, feed);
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
    if (stored) this.#absorb(feed, stored, from);
    else feed.markDeleted();
    // Its readers come back when there is room, or go to another node.
    if (feed.rows > from && !feed.isDriven && this.#memory.mustGiveWay(feed.size)) feed.break();
    return stored !== undefined;
  }

  /** Whether this node has found that it cannot read the run. It then leaves it to the others. */
  isFromNewerRelease(id: string): boolean {
    return this.#unknown.has(id);
  }

  noteNewerRelease(id: string): void {
    this.#unknown.add(id);
    this.peek(id)?.break();
  }

  all(): Iterable<Feed> {
    return this.#feeds.values();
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

  async #lend<T>(feed: Feed, mayBeBehind: boolean, work: (feed: Feed) => T | Promise<T>): Promise<T> {
    const { id } = feed.state;
    if (mayBeBehind && !(await this.refresh(feed))) throw noSuchRun(id);
    if (this.#unknown.has(id)) throw fromNewerRelease();
    if (this.#closed) feed.break();
    return work(feed);
  }

  #loadOnce(id: string, hasRoom: boolean): Promise<Feed> {
    const loaded = this.#load(id, hasRoom);
    const over = () => this.#loading.delete(id);
    this.#loading.set(id, loaded.then(over, over));
    return loaded;
  }

  /** The feed comes held. */
  async #load(id: string, hasRoom: boolean): Promise<Feed> {
    if (this.#unknown.has(id)) throw fromNewerRelease();
    if (!isId(id)) throw noSuchRun(id);
    const bytes = hasRoom ? 0 : (await this.#store.sizes.ofLog(id)).bytes;
    if (bytes > 0 && !this.#memory.hasRoomFor(bytes)) throw this.#refusalOf(id, bytes);
    const room = this.#memory.hold(bytes);
    const stored = await this.#store.runs.readLog(id, 0).finally(() => room.resize(0));
    const start = stored?.rows[0]?.[0];
    if (!stored || start?.type !== 'run.started') throw noSuchRun(id);
    const feed = this.#ifKnown(id, () => this.adopt(id, start));
    if (!feed) throw fromNewerRelease();
    feed.hold();
    try {
      this.#absorb(feed, stored, 0);
    } catch (error) {
      feed.release();
      throw error;
    }
    return feed;
  }

  #refusalOf(id: string, bytes: number): Refusal {
    const { limit, maxInput } = this.#memory;
    if (bytes + maxInput <= limit) return noRoom({ run_id: id });
    const message = `The run holds ${inMegabytes(bytes)}, which is more than this server has memory for.`;
    return new Refusal('overloaded', message, { run_id: id });
  }

  #absorb(feed: Feed, stored: StoredLog, from: number): void {
    this.#ifKnown(feed.state.id, () => feed.absorb(stored, from));
  }

  #ifKnown<T>(id: string, fold: () => T): T | undefined {
    try {
      return fold();
    } catch (error) {
      if (!(error instanceof UnknownLog)) throw error;
      this.noteNewerRelease(id);
      return undefined;
    }
  }
}
