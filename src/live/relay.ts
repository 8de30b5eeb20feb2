import type { Bus, Signal } from '../store/signals.ts';
import { clock } from '../support/clock.ts';
import type { Feed } from './feed.ts';
import type { Feeds } from './feeds.ts';

/** Escaped as JSON, this many characters still fit one signal. */
const MAX_TEXT_CHARS = 1200;
/** Watchers speak up at every poll, which is at least once a second. */
const WATCH_MS = 3500;

/**
 * Brings a run to readers on other nodes as it streams. Only a run that is being watched is published,
 * and text goes with its offset, so a watcher notices a gap and has it filled by saying what it has.
 */
export class Relay {
  readonly #feeds: Feeds;
  readonly #bus: Bus;
  readonly #watches = new Map<string, { until: number; publisher?: Publisher }>();
  /** How many characters the draft of a watched step holds. */
  readonly #lengths = new WeakMap<readonly string[], number>();
  /** Feeds whose watch has been sent since the last poll for a gap. */
  readonly #asked = new Set<string>();

  constructor(feeds: Feeds, bus: Bus) {
    this.#feeds = feeds;
    this.#bus = bus;
  }

  async onSignal(signal: Signal): Promise<void> {
    const feed = this.#feeds.peek(signal.runId);
    if (signal.type === 'watching') {
      this.#watches.set(signal.runId, { ...this.#watches.get(signal.runId), until: clock.monotonic() + WATCH_MS });
      if (feed?.isDriven) this.publish(feed)?.rewind(signal.has);
    } else if (feed && !feed.isDriven) {
      if (signal.type === 'text') this.#addText(feed, signal);
      if (signal.type === 'appended') await this.#feeds.refresh(feed);
    }
  }

  /** Starts publishing a run that this node drives, if anyone watches it. */
  publish(feed: Feed): Publisher | undefined {
    const watch = this.#watches.get(feed.state.id);
    if (watch && watch.publisher?.feed !== feed) watch.publisher = new Publisher(feed, this.#bus);
    return watch?.publisher;
  }

  watch(feed: Feed): void {
    if (feed.isDriven || feed.state.ended) return;
    const has = Object.fromEntries([...feed.drafts].map(([step, draft]) => [step, this.#lengths.get(draft) ?? 0]));
    this.#bus.publish({ type: 'watching', runId: feed.state.id, has });
  }

  /** Renews this node's watches, and drops those that others have not renewed. */
  renew(): void {
    this.#asked.clear();
    for (const feed of this.#feeds.followed()) this.watch(feed);
    for (const [id, { until, publisher }] of this.#watches) {
      if (until > clock.monotonic()) continue;
      publisher?.stop();
      this.#watches.delete(id);
    }
  }

  #addText(feed: Feed, { runId, step, offset, text }: Extract<Signal, { type: 'text' }>): void {
    const draft = feed.openDraft(step);
    if (!draft) return;
    const length = this.#lengths.get(draft) ?? 0;
    if (offset > length) {
      if (!this.#asked.has(runId)) this.watch(feed);
      this.#asked.add(runId);
    } else if (offset + text.length > length) {
      draft.push(text.slice(length - offset));
      this.#lengths.set(draft, offset + text.length);
      feed.wake();
    }
  }
}

/** Publishes what one driven run adds. */
class Publisher {
  readonly feed: Feed;
  readonly #bus: Bus;
  readonly #sent = new Map<number, { pieces: number; chars: number }>();
  #rows = 0;

  constructor(feed: Feed, bus: Bus) {
    this.feed = feed;
    this.#bus = bus;
    feed.listen(this.#send);
  }

  /** Sends again whatever a watcher lacks. */
  rewind(has: Record<number, number>): void {
    for (const [step, { pieces, chars }] of this.#sent) {
      const from = has[step] ?? 0;
      const draft = this.feed.drafts.get(step);
      if (draft && from < chars) this.#sendText(step, from, draft.slice(0, pieces).join('').slice(from));
    }
    this.#send();
  }

  stop(): void {
    this.feed.unlisten(this.#send);
  }

  readonly #send = (): void => {
    const { state, rows, drafts, isDriven } = this.feed;
    if (!isDriven) return;
    if (rows !== this.#rows) this.#bus.publish({ type: 'appended', runId: state.id });
    this.#rows = rows;
    for (const [step, draft] of drafts) {
      // After a crash, the index of a step that was never committed goes to another.
      if (!this.#sent.has(step) && !this.feed.isStored(step)) continue;
      const { pieces, chars } = this.#sent.get(step) ?? { pieces: 0, chars: 0 };
      const text = draft.slice(pieces).join('');
      this.#sendText(step, chars, text);
      this.#sent.set(step, { pieces: draft.length, chars: chars + text.length });
    }
  };

  #sendText(step: number, offset: number, text: string): void {
    for (let at = 0; at < text.length; at += MAX_TEXT_CHARS) {
      this.#bus.publish({
        type: 'text',
        runId: this.feed.state.id,
        step,
        offset: offset + at,
        text: text.slice(at, at + MAX_TEXT_CHARS),
      });
    }
  }
}
