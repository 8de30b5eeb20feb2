/** Word that something has happened. It only saves waiting: any signal may be lost, so nodes also look for themselves. */
export type Signal =
  /** The run should be going, and nobody holds it. */
  | { type: 'runnable'; runId: string; hasHome?: true; isInTree?: true }
  /** Something is in the inbox of a run that is being driven. */
  | { type: 'posted'; runId: string }
  | { type: 'deleted'; runId: string }
  /** A node has a reader for a run that it does not drive. `has` is how many characters it holds of each open step. */
  | { type: 'watching'; runId: string; has: Record<number, number> }
  /** A watched run's log has grown, or one of its open steps has. */
  | { type: 'appended'; runId: string }
  | { type: 'text'; runId: string; step: number; offset: number; text: string };

/** The way to the other nodes. */
export interface Bus {
  publish(signal: Signal): void;
  close(): Promise<void>;
}

export class Signals {
  bus: Bus | undefined;
  readonly #listeners: ((signal: Signal) => void)[] = [];

  listen(listener: (signal: Signal) => void): void {
    this.#listeners.push(listener);
  }

  /** To every node, except that a runnable run is left to the node that made it so, unless it has a home. */
  send(signal: Signal): void {
    this.receive(signal);
    if (signal.type !== 'runnable' || signal.hasHome) this.bus?.publish(signal);
  }

  readonly receive = (signal: Signal): void => {
    for (const listener of this.#listeners) listener(signal);
  };
}
