/** A cancel reaches a run's node at its next poll, which is at least once a second. */
const STOP_MS = 1500;

/** A provider's or a tool's work on a node. Once its run has been stopped, it must be told to end. */
export class Work {
  #node;
  #message;
  #what;
  #runId;

  /** A tool is told its run. A provider knows only the message that began it. */
  constructor(node, { message, runId }, what, signal) {
    this.#runId = runId;
    this.#node = node;
    this.#message = message;
    this.#what = what;
    node.world.works.add(this);
    node.world.trace?.(`begins: ${what}`);
    if (signal.aborted) this.end();
    else signal.addEventListener('abort', () => this.end());
  }

  end() {
    const node = this.#node;
    const { world } = node;
    if (!world.works.delete(this) || node.isDead) return;
    const { root } = this.#message;
    const run = world.runs.get((root === this.#message && this.#runId) || root.runId);
    // A child hears of a cancel from its parent, whose node may be dead. But no run ends before its children.
    const stoppedAt = Math.min(run?.endedAt ?? Infinity, (root === this.#message && run?.cancelledAt) || Infinity);
    // A request that is sent again after its run was deleted starts another.
    if (root.thread.isDeleting && root.wasInDoubt) return;
    const lateMs = world.time - Math.max(stoppedAt, node.calmFrom);
    if (lateMs > STOP_MS)
      world.violate(
        'stop',
        `${this.#what} went on for ${Math.round(lateMs)} ms on ${node.name} after ${run.id} was stopped`,
      );
  }
}
