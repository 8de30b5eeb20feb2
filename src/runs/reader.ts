import type { StreamMode } from '../protocol/chat-request.ts';
import type { Ending, RunEvent, Step, StepDelta } from '../protocol/events.ts';
import { head } from '../support/text.ts';
import type { RunFailure } from './entries.ts';
import { eventId } from './event-id.ts';
import type { Feed } from './feed.ts';
import { streamedText, withStreamedText } from './steps.ts';
import { endingOf } from './views.ts';

const MAX_DELTA_CHARS = 16_384;
const SNAPSHOT_INTERVAL_MS = 50;
const LOST: RunFailure = {
  code: 'internal',
  message: 'This server can no longer follow the run: it is stopping, or the run has moved or been deleted.',
  retryable: true,
};

export interface ReadOptions {
  /** The position of the last event that the client has. */
  after?: number;
  mode?: StreamMode;
  /** Stay through pauses. */
  wait?: boolean;
  /** For a client that can neither reorder steps nor reconnect: it catches up by index, and always gets an ending. */
  appendOnly?: boolean;
}

/** How much of an open step the client has. */
interface Place {
  step: Step;
  pieces: number;
  chars: number;
}

/**
 * One client's place in a run. It is pulled, never pushed to, so it holds no text:
 * a client that stops reading costs a few numbers, and slows nobody.
 */
export class Reader {
  readonly feed: Feed;
  readonly after: number;
  /** No more events will come. Without an ending, that means that the client should reconnect. */
  finished = false;
  /** The ending has been read. */
  hasEnded = false;

  private readonly snapshots: boolean;
  private readonly waits: boolean;
  private readonly appendOnly: boolean;
  private readonly places: Place[] = [];
  /** Positions of the changes to catch up on, the next one last. */
  private readonly backlog: number[];
  private position: number;
  private listener = () => {};
  private snapshotTimer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(feed: Feed, { after = 0, mode, wait = false, appendOnly = false }: ReadOptions) {
    this.feed = feed;
    this.after = after;
    this.waits = wait;
    this.snapshots = mode === 'snapshot';
    this.appendOnly = appendOnly;
    this.backlog = backlogOf(feed, after);
    const indexAt = (position: number) => (feed.state.changes[position - 1] as Step).index;
    if (appendOnly) this.backlog.sort((a, b) => indexAt(b) - indexAt(a));
    // An ending is left to the live path, which knows whether it still stands.
    const atEnding = feed.state.changes[feed.committed - 1] === 'ending';
    this.position = atEnding ? feed.committed - 1 : Math.max(after, feed.committed);
    feed.hold();
  }

  /** Whether the client already has the run's last event. */
  get isUpToDate(): boolean {
    return this.endsAt(this.after);
  }

  /** The listener is called whenever `next` may have more. */
  onReadable(listener: () => void): void {
    this.listener = listener;
    this.feed.listen(this.notify);
  }

  next(): RunEvent | undefined {
    if (this.finished) return undefined;
    return this.nextFromBacklog() ?? this.nextChange() ?? this.nextFromDrafts() ?? this.nextFromBreak();
  }

  /** For those who can afford a promise per event. It closes the reader when it is left. */
  async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
    try {
      while (!this.finished) {
        const event = this.next();
        if (event) yield event;
        else if (!this.finished) await new Promise<void>((resolve) => this.onReadable(resolve));
      }
    } finally {
      this.close();
    }
  }

  /** Skips to the end, and closes. Nothing comes of it if the reader is let go first. */
  async ending(): Promise<Ending | undefined> {
    for await (const event of this) if (event.event !== 'process_step') return event;
    return undefined;
  }

  /** The listener hears of it, so that nothing waits on a closed reader. */
  close(): void {
    if (this.closed) return;
    this.closed = this.finished = true;
    clearTimeout(this.snapshotTimer);
    this.feed.unlisten(this.notify);
    this.feed.release();
    this.listener();
  }

  private readonly notify = (): void => this.listener();

  private nextFromBacklog(): RunEvent | undefined {
    const position = this.backlog.pop();
    if (position === undefined) return undefined;
    const step = this.feed.state.changes[position - 1] as Step;
    const whole = step.status === 'streaming' ? this.snapshotOf(this.track(step)) : step;
    // An id that the client has passed would move its place backwards.
    return this.stepEvent(whole, position > this.after ? position : undefined);
  }

  private nextChange(): RunEvent | undefined {
    const { state, committed } = this.feed;
    if (this.position >= committed) return undefined;
    const change = state.changes[this.position] as Step | 'ending';
    if (change === 'ending') return this.nextEnding();
    const place = this.places.find(({ step }) => step.index === change.index);
    if (place) {
      const unsent = this.snapshots || change.status === 'discarded' ? '' : streamedText(change).slice(place.chars);
      if (unsent) return this.deltaEvent(place, head(unsent, MAX_DELTA_CHARS));
      this.places.splice(this.places.indexOf(place), 1);
    }
    if (change.status === 'streaming') this.track(change);
    return this.stepEvent(change, ++this.position);
  }

  private nextEnding(): RunEvent | undefined {
    const { state } = this.feed;
    this.position++;
    if (!this.endsAt(this.position)) return this.nextChange();
    this.finished = this.hasEnded = true;
    return { ...endingOf(state), id: eventId(state.id, this.position) };
  }

  /** A pause that has since been resumed is no ending. */
  private endsAt(position: number): boolean {
    const { state, standsStill } = this.feed;
    return standsStill && position === state.changes.length && (state.ended !== undefined || !this.waits);
  }

  private nextFromDrafts(): RunEvent | undefined {
    if (this.snapshotTimer) return undefined;
    for (const place of this.places) {
      const draft = this.feed.drafts.get(place.step.index);
      if (!draft || place.pieces >= draft.length) continue;
      if (this.snapshots) return this.throttledSnapshot(place);
      let delta = '';
      while (place.pieces < draft.length && delta.length < MAX_DELTA_CHARS) delta += draft[place.pieces++];
      return this.deltaEvent(place, delta);
    }
    return undefined;
  }

  private nextFromBreak(): RunEvent | undefined {
    const { broken, state } = this.feed;
    if (!broken) return undefined;
    this.finished = true;
    const failure = broken.failure ?? (this.appendOnly ? LOST : undefined);
    return failure && endingOf(state, { failure });
  }

  private track(step: Step): Place {
    const place = { step, pieces: 0, chars: 0 };
    this.places.push(place);
    return place;
  }

  private snapshotOf(place: Place): Step {
    const draft = this.feed.drafts.get(place.step.index) ?? [];
    const text = draft.join('');
    place.pieces = draft.length;
    place.chars = text.length;
    return withStreamedText(place.step, text);
  }

  private throttledSnapshot(place: Place): RunEvent {
    this.snapshotTimer = setTimeout(() => {
      this.snapshotTimer = undefined;
      this.listener();
    }, SNAPSHOT_INTERVAL_MS);
    return this.stepEvent(this.snapshotOf(place));
  }

  private stepEvent(step: Step, position?: number): RunEvent {
    if (position === undefined) return { event: 'process_step', data: { step } };
    return { event: 'process_step', id: eventId(this.feed.state.id, position), data: { step } };
  }

  private deltaEvent(place: Place, delta: string): RunEvent {
    place.chars += delta.length;
    const { id, index, type } = place.step;
    return { event: 'process_step', data: { step: { id, index, type: type as StepDelta['type'], delta } } };
  }
}

/** The last change of each step that the client lacks or that is still open, newest first. */
function backlogOf({ state, committed }: Feed, after: number): number[] {
  const backlog: number[] = [];
  const seen = new Set<number>();
  for (let position = committed; position > 0; position--) {
    const change = state.changes[position - 1] as Step | 'ending';
    if (change === 'ending' || seen.has(change.index)) continue;
    seen.add(change.index);
    if (position > after || change.status === 'streaming' || change.status === 'waiting') backlog.push(position);
  }
  return backlog;
}
