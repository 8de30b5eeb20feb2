import { awaitsCallback } from '../log/calls.ts';
import type { RunFailure, RunSpec } from '../log/entries.ts';
import { endingOf, usageOf } from '../log/views.ts';
import type { StreamMode } from '../protocol/chat-request.ts';
import type { Accepted, Ending, RunEvent, Step, StepDelta, Usage } from '../protocol/events.ts';
import { handedOver, type Refusal } from '../protocol/refusal.ts';
import { eventId, streamedText, withStreamedText } from '../protocol/stream.ts';
import { clock, type Timer } from '../support/clock.ts';
import { head } from '../support/text.ts';
import type { Feed } from './feed.ts';
import { ReadRight, type RightOptions } from './read-right.ts';

const MAX_DELTA_CHARS = 16_384;
const SNAPSHOT_INTERVAL_MS = 50;
const LOST = 'This server can no longer follow the run: it is stopping, or the run has moved.';

export interface ReadOptions extends RightOptions {
  /** The position of the last event that the client has. */
  after?: number;
  mode?: StreamMode;
  /** Stay through pauses. */
  wait?: boolean;
  /** For a client that can neither reorder steps nor reconnect: it catches up by index, and always gets an ending. */
  appendOnly?: boolean;
  /** The reader is for this leg, whose usage its ending has. The run may not have taken in the leg's `spec` yet. */
  leg?: { number: number; spec?: RunSpec };
}

/** A long step that is still open comes without its text, which is in `pieces`: joined, it would be this reader's own copy. */
export type ReadEvent = RunEvent & { pieces?: Iterable<string> };

/** What another protocol must know of a run before its first event. */
export interface RunOutline {
  createdAt: number;
  /** When it paused or ended, if it has. */
  settledAt?: number;
  /** The names of the tools that the caller runs. */
  clientTools: string[];
  hasServerTools: boolean;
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
  readonly #options: ReadOptions;
  readonly #right: ReadRight;
  #refusal: Refusal | undefined;
  #finished = false;
  #hasEnded = false;
  readonly #snapshots: boolean;
  readonly #waits: boolean;
  readonly #appendOnly: boolean;
  readonly #leg: ReadOptions['leg'];
  readonly #places: Place[] = [];
  // These two spare an answer with thousands of open calls a search through all the places for each event.
  #lastOpened = -1;
  #placeInTurn = 0;
  /** Positions of the changes to catch up on, the next one last. None until `#catchUp` can tell. */
  #backlog: number[] | undefined;
  #position = 0;
  #listener = () => {};
  #snapshotTimer: Timer | undefined;
  #closed = false;

  constructor(feed: Feed, options: ReadOptions) {
    const { after = 0, mode, wait = false, appendOnly = false, leg, ...right } = options;
    this.#options = options;
    this.#leg = leg;
    this.#feed = feed;
    this.#right = new ReadRight(feed, right, this.#notify);
    this.after = after;
    this.#waits = wait;
    this.#snapshots = mode === 'snapshot';
    this.#appendOnly = appendOnly;
    this.#catchUp();
    feed.hold();
  }

  get runId(): string {
    return this.#feed.state.id;
  }

  /** Closes the reader, for a caller who only wants to know that the run is on its way. */
  leave(): Accepted {
    const { status } = this.#feed;
    this.close();
    return { run_id: this.runId, status };
  }

  get outline(): RunOutline {
    const { createdAt, ended, paused } = this.#feed.state;
    const spec = this.#leg?.spec ?? this.#feed.state.spec;
    const clientTools = spec.clientTools?.map(({ name }) => name) ?? [];
    const hasServerTools = spec.tools.length > clientTools.length;
    const settledAt = (ended ?? paused)?.at;
    return { createdAt, settledAt, clientTools, hasServerTools, hasResponseSchema: spec.responseSchema !== undefined };
  }

  /** No more events will come. Without an ending, that means that the client should reconnect. */
  get finished(): boolean {
    return this.#finished;
  }

  /** For a reader that has finished without an ending. */
  get whyNoEnding(): Refusal {
    return this.#refusal ?? handedOver(this.runId);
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

  /** Of the whole run, for a client that shows all its legs as one message. */
  totalUsage(): Usage {
    return usageOf(this.#feed.state.costs);
  }

  /** Another reader, from where this one began. It lets a route look ahead. */
  fork(changes?: ReadOptions): Reader {
    return new Reader(this.#feed, { ...this.#options, ...changes });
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

  next(): ReadEvent | undefined {
    if (this.#finished) return undefined;
    this.#refusal = this.#right.refusal();
    if (this.#refusal) return this.#breakOff(undefined, this.#refusal.message);
    if (!this.#backlog && !this.#catchUp()) return this.#nextFromBreak();
    return this.#nextFromBacklog() ?? this.#nextChange() ?? this.#nextFromDrafts() ?? this.#nextFromBreak();
  }

  /** For those who can afford a promise per event. It closes the reader when it is left. */
  async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
    try {
      while (!this.#finished) {
        const event = this.next();
        if (event) yield joined(event);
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
    this.#right.release();
    this.#feed.unlisten(this.#notify);
    this.#feed.release();
    this.#listener();
  }

  readonly #notify = (): void => this.#listener();

  /** False while the client is ahead: another node can read a row before its driver hears that it is stored. */
  #catchUp(): boolean {
    const { state, committed } = this.#feed;
    if (this.after > committed) return false;
    this.#backlog = backlogOf(this.#feed, this.after);
    const indexAt = (position: number) => (state.changes[position - 1] as Step).index;
    if (this.#appendOnly) this.#backlog.sort((a, b) => indexAt(b) - indexAt(a));
    // An ending is left to the live path, which knows whether it still stands.
    this.#position = state.changes[committed - 1] === 'ending' ? committed - 1 : committed;
    return true;
  }

  #nextFromBacklog(): ReadEvent | undefined {
    const position = this.#backlog?.pop();
    if (position === undefined) return undefined;
    const step = this.#feed.state.changes[position - 1] as Step;
    // An id that the client has passed would move its place backwards.
    const id = position > this.after ? position : undefined;
    if (step.status !== 'streaming') return this.#stepEvent(step, id);
    const place = this.#track(step);
    if (!this.#appendOnly) return this.#snapshotEvent(place, id);
    const start = this.#unsentOf(place);
    place.chars = start.length;
    return this.#stepEvent(withStreamedText(step, start), id);
  }

  #nextChange(): RunEvent | undefined {
    const { state, committed } = this.#feed;
    if (this.#position >= committed) return undefined;
    const change = state.changes[this.#position] as Step | 'ending';
    if (change === 'ending') return this.#nextEnding();
    const place = change.index <= this.#lastOpened && this.#places.find(({ step }) => step.index === change.index);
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
    const ending = endingOf(state);
    if (this.#leg) ending.data.usage = usageOf(state.costs.slice(state.legs[this.#leg.number]?.costs));
    return { ...ending, id: eventId(state.id, this.#position) };
  }

  /** A pause that has since been resumed is no ending. */
  #endsAt(position: number): boolean {
    const { state, isIdle } = this.#feed;
    if (!isIdle || position !== state.changes.length) return false;
    // A client of another protocol has no way to come back for a callback's result, so to it the tool is merely slow.
    const waits = this.#waits || (this.#appendOnly && awaitsCallback(state));
    return state.ended !== undefined || !(waits && this.#right.mayWait);
  }

  #nextFromDrafts(): ReadEvent | undefined {
    if (this.#snapshotTimer) return undefined;
    const count = this.#places.length;
    for (let tried = 0; tried < count; tried++) {
      const at = (this.#placeInTurn + tried) % count;
      const place = this.#places[at] as Place;
      const draft = this.#feed.drafts.get(place.step.index);
      if (!draft || place.pieces >= draft.length) continue;
      this.#placeInTurn = at;
      return this.#snapshots ? this.#throttledSnapshot(place) : this.#deltaEvent(place, this.#unsentOf(place, draft));
    }
    this.#placeInTurn = 0;
    return undefined;
  }

  #nextFromBreak(): RunEvent | undefined {
    const { broken } = this.#feed;
    return broken && this.#breakOff(broken.failure, LOST);
  }

  /** A client that can reconnect is told only of a failure. It learns any other reason by trying. */
  #breakOff(known: RunFailure | undefined, message: string): RunEvent | undefined {
    this.#finished = true;
    const failure = known ?? (this.#appendOnly ? { code: 'internal', message, retryable: true } : undefined);
    return failure && endingOf(this.#feed.state, { failure });
  }

  #track(step: Step): Place {
    const place = { step, pieces: 0, chars: 0 };
    this.#places.push(place);
    this.#lastOpened = Math.max(this.#lastOpened, step.index);
    return place;
  }

  #draftOf({ step }: Place): readonly string[] {
    return this.#feed.drafts.get(step.index) ?? [];
  }

  /** Takes the next pieces, as many as make one delta. A long piece goes alone, so that it is not copied. */
  #unsentOf(place: Place, draft = this.#draftOf(place)): string {
    let text = '';
    for (; place.pieces < draft.length; place.pieces++) {
      const piece = draft[place.pieces] as string;
      if (text && text.length + piece.length > MAX_DELTA_CHARS) break;
      text += piece;
    }
    return text;
  }

  #snapshotEvent(place: Place, position?: number): ReadEvent {
    const draft = this.#draftOf(place);
    for (; place.pieces < draft.length; place.pieces++) place.chars += (draft[place.pieces] as string).length;
    if (place.chars <= MAX_DELTA_CHARS) return this.#stepEvent(withStreamedText(place.step, draft.join('')), position);
    return { ...this.#stepEvent(place.step, position), pieces: firstOf(draft, place.pieces) };
  }

  #throttledSnapshot(place: Place): ReadEvent {
    this.#snapshotTimer = clock.after(SNAPSHOT_INTERVAL_MS, () => {
      this.#snapshotTimer = undefined;
      this.#listener();
    });
    return this.#snapshotEvent(place);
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

/** A draft goes on growing while it is sent. */
function* firstOf(draft: readonly string[], count: number): Iterable<string> {
  for (let at = 0; at < count; at++) yield draft[at] as string;
}

function joined(read: ReadEvent): RunEvent {
  if (!read.pieces || read.event !== 'process_step') return read;
  const { pieces, ...event } = read;
  return { ...event, data: { step: withStreamedText(event.data.step as Step, [...pieces].join('')) } };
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
