import { noRoom, Refusal, requestTooLarge } from '../protocol/refusal.ts';
import type { HistorySize, LogSize } from '../store/size-store.ts';
import type { Memory } from '../support/memory.ts';

/** What a driven run takes apart from its text: its state, its timers and its sockets. */
const RUN_BYTES = 16_384;

/** One run's share of a node. */
export interface Allotment {
  history: HistorySize;
  /** The run's feed now counts the log, for which room had been set aside here. */
  onLoaded(): void;
  release(): void;
}

/** How many runs a node takes, by their number and by their bytes. */
export class Capacity {
  readonly #memory: Memory;
  readonly #maxRuns: number;
  #taken = 0;

  /** A `maxRuns` of 0 is no limit. */
  constructor(memory: Memory, maxRuns: number) {
    this.#memory = memory;
    this.#maxRuns = maxRuns || Infinity;
  }

  /** No run is being driven, stored or loaded. */
  get isIdle(): boolean {
    return this.#taken === 0;
  }

  get isAtMaxRuns(): boolean {
    return this.#taken >= this.#maxRuns;
  }

  /** Room for a new run, or a refusal. */
  forRequest(bytes: number, history: HistorySize): Allotment {
    const memory = this.#memory;
    if (bytes > memory.maxInput) throw requestTooLarge(memory.maxInput);
    if (this.isAtMaxRuns) throw new Refusal('overloaded', 'This server has as many runs as it takes. Try again.');
    if (!memory.hasRoomFor(bytes + history.bytes + RUN_BYTES)) throw noRoom();
    return this.#allot(bytes, history);
  }

  /**
   * Room for a stored run, if there is any. A run that `isLoaded` has a reader here, and needs less room:
   * readers of waiting runs could otherwise take up all that those runs wait for.
   */
  forClaim({ log, history }: { log: LogSize; history: HistorySize }, isLoaded: boolean, isCancelled: boolean) {
    const memory = this.#memory;
    const logBytes = isLoaded ? 0 : log.bytes;
    const hasRoom = isLoaded ? !memory.isFull || this.isIdle : memory.hasRoomFor(logBytes + history.bytes);
    if (!hasRoom || logBytes > memory.maxLog || (this.isAtMaxRuns && !isCancelled)) return undefined;
    return this.#allot(logBytes, history);
  }

  #allot(logBytes: number, history: HistorySize): Allotment {
    const hold = this.#memory.hold(logBytes + history.bytes + RUN_BYTES);
    this.#taken++;
    return {
      history,
      onLoaded: () => hold.resize(history.bytes + RUN_BYTES),
      release: () => {
        hold.resize(0);
        this.#taken--;
      },
    };
  }
}
