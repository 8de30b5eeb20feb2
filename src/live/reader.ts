import type { RunFailure } from '../log/entries.ts';
import { endingOf } from '../log/views.ts';
import type { StreamMode } from '../protocol/chat-request.ts';
import type { Ending, RunEvent, Step, StepDelta } from '../protocol/events.ts';
import { eventId, streamedText, withStreamedText } from '../protocol/stream.ts';
import { clock, type Timer } from '../support/clock.ts';
import { head } from '../support/text.ts';
import type { Feed } from './feed.ts';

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

/** What another protocol must know of a run before its first event. */
export interface RunOutline {
  createdAt: number;
  /** The names of the tools that the caller runs. */
  clientTools: string[];
  hasResponseSchema: boolean;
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
  readonly after: number;
  readonly #feed: Feed;
  #finished = false;
  #hasEnded = false;
  readonly #snapshots: boolean;
  readonly #waits: boolean;
  readonly #appendOnly: boolean;
  readonly #places: Place[] = [];
  /** Positions of the changes to catch up on, the next one last. */
  readonly #backlog: number[];
  #position: number;
  #listener = () => {};
  #snapshotTimer: Timer | undefined;
  #closed = false;

  constructor(feed: Feed, { after = 0, mode, wait = false, appendOnly = false }: ReadOptions) {
    this.#feed = feed;
    this.after = after;
    this.#waits = wait;
    this.#snapshots = mode === 'snapshot';
    this.#appendOnly = appendOnly;
    this.#backlog = backlogOf(feed, after);
    const indexAt = (position: number) => (feed.state.changes[position - 1] as Step).index;
    if (appendOnly) this.#backlog.sort((a, b) => indexAt(b) - indexAt(a));
    // An ending is left to the live path, which knows whether it still stands.
    const atEnding = feed.state.changes[feed.committed - 1] === 'ending';
    this.#position = atEnding ? feed.committed - 1 : Math.max(after, feed.committed);
    feed.hold();
  }

  get runId(): string {
    return this.#feed.state.id;
  }

  get outline(): RunOutline {
    const { createdAt, spec } = this.#feed.state;
    const clientTools = spec.clientTools?.map(({ name }) => name) ?? [];
    return { createdAt, clientTools, hasResponseSchema: spec.responseSchema !== undefined };
  }

  /** No more events will come. Without an ending, that means that the client should reconnect. */
  get finished(): boolean {
    return this.#finished;
  }

  /** The ending is still to be read, and this process can still follow the run. */
  get awaitsEnding(): boolean {
    return !this.#hasEnded && !this.#feed.broken;
  }

  /** Whether the client already has the run's last event. */
  get isUpToDate(): boolean {
    return this.#endsAt(this.after);
  }

  /** The run's steps as they stand, however far this reader has got. */
  steps(): Step[] {
    return this.#feed.steps();
  }

  /** Gives no more events, whatever the run goes on to do. */
  stop(): void {
    this.#finished = true;
  }

  /** The listener is called whenever `next` may have more. */
  onReadable(listener: () => void): void {
    this.#listener = listener;
    this.#feed.listen(this.#notify);
  }

  next(): RunEvent | undefined {
    if (this.#finished) return undefined;
    return this.#nextFromBacklog() ?? this.#nextChange() ?? this.#nextFromDrafts() ?? this.#nextFromBreak();
  }

  /** For those who can afford a promise per event. It closes the reader when it is left. */
  async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
    try {
      while (!this.#finished) {
        const event = this.next();
        if (event) yield event;
        else if (!this.#finished) await new Promise<void>((resolve) => this.onReadable(resolve));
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
    if (this.#closed) return;
    this.#closed = this.#finished = true;
    clock.cancel(this.#snapshotTimer);
    this.#feed.unlisten(this.#notify);
    this.#feed.release();
    this.#listener();
  }

  readonly #notify = (): void => this.#listener();

  #nextFromBacklog(): RunEvent | undefined {
    const position = this.#backlog.pop();
    if (position === undefined) return undefined;
    const step = this.#feed.state.changes[position - 1] as Step;
    const whole = step.status === 'streaming' ? this.#snapshotOf(this.#track(step)) : step;
    // An id that the client has passed would move its place backwards.
    return this.#stepEvent(whole, position > this.after ? position : undefined);
  }

  #nextChange(): RunEvent | undefined {
    const { state, committed } = this.#feed;
    if (this.#position >= committed) return undefined;
    const change = state.changes[this.#position] as Step | 'ending';
    if (change === 'ending') return this.#nextEnding();
    const place = this.#places.find(({ step }) => step.index === change.index);
    if (place) {
      const unsent = this.#snapshots || change.status === 'discarded' ? '' : streamedText(change).slice(place.chars);
      if (unsent) return this.#deltaEvent(place, head(unsent, MAX_DELTA_CHARS));
      this.#places.splice(this.#places.indexOf(place), 1);
    }
    if (change.status === 'streaming') this.#track(change);
    return this.#stepEvent(change, ++this.#position);
  }

  #nextEnding(): RunEvent | undefined {
    const { state } = this.#feed;
    this.#position++;
    if (!this.#endsAt(this.#position)) return this.#nextChange();
    this.#finished = this.#hasEnded = true;
    return { ...endingOf(state), id: eventId(state.id, this.#position) };
  }

  /** A pause that has since been resumed is no ending. */
  #endsAt(position: number): boolean {
    const { state, isIdle } = this.#feed;
    return isIdle && position === state.changes.length && (state.ended !== undefined || !this.#waits);
  }

  #nextFromDrafts(): RunEvent | undefined {
    if (this.#snapshotTimer) return undefined;
    for (const place of this.#places) {
      const draft = this.#feed.drafts.get(place.step.index);
      if (!draft || place.pieces >= draft.length) continue;
      if (this.#snapshots) return this.#throttledSnapshot(place);
      let delta = '';
      while (place.pieces < draft.length && delta.length < MAX_DELTA_CHARS) delta += draft[place.pieces++];
      return this.#deltaEvent(place, delta);
    }
    return undefined;
  }

  #nextFromBreak(): RunEvent | undefined {
    const { broken, state } = this.#feed;
    if (!broken) return undefined;
    this.#finished = true;
    const failure = broken.failure ?? (this.#appendOnly ? LOST : undefined);
    return failure && endingOf(state, { failure });
  }

  #track(step: Step): Place {
    const place = { step, pieces: 0, chars: 0 };
    this.#places.push(place);
    return place;
  }

  #snapshotOf(place: Place): Step {
    const draft = this.#feed.drafts.get(place.step.index) ?? [];
    const text = draft.join('');
    place.pieces = draft.length;
    place.chars = text.length;
    return withStreamedText(place.step, text);
  }

  #throttledSnapshot(place: Place): RunEvent {
    this.#snapshotTimer = clock.after(SNAPSHOT_INTERVAL_MS, () => {
      this.#snapshotTimer = undefined;
      this.#listener();
    });
    return this.#stepEvent(this.#snapshotOf(place));
  }

  #stepEvent(step: Step, position?: number): RunEvent {
    if (position === undefined) return { event: 'process_step', data: { step } };
    return { event: 'process_step', id: eventId(this.#feed.state.id, position), data: { step } };
  }

  #deltaEvent(place: Place, delta: string): RunEvent {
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
