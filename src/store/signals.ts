/** Word that something was committed. It only saves waiting: workers also look for themselves, every round. */
export type Signal =
  /** The run should be going, and nobody holds it. */
  | { type: 'runnable'; runId: string }
  /** Something is in the inbox of a run that is being driven. */
  | { type: 'posted'; runId: string }
  | { type: 'deleted'; runId: string };

export class Signals {
  private readonly listeners: ((signal: Signal) => void)[] = [];

  listen(listener: (signal: Signal) => void): void {
    this.listeners.push(listener);
  }

  send(signal: Signal): void {
    for (const listener of this.listeners) listener(signal);
  }
}
