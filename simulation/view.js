import { isDeepStrictEqual } from 'node:util';
import { sleep } from './scheduler.js';

/** A node hears of a delete at its next poll. */
const DELETE_MS = 1500;

const textOf = (step) => step.arguments ?? step.content;

/** What one client has of a run, over all its connections. */
export class View {
  steps = [];
  lastEventId;
  /** The run's last event, once it has come. */
  ending;
  #position = 0;
  #world;
  #run;

  constructor(world, run) {
    this.#world = world;
    this.#run = run;
  }

  /** Reads a stream on its node, and returns its ending. Nothing, if the client has dropped it. */
  async read(stream, connection, { expiresAt = Infinity, paceMs } = {}) {
    const world = this.#world;
    const run = this.#run;
    const { random, plan } = world;
    const { node } = connection;
    let left = random.chance(plan.drops) ? random.whole(0, 8) : Infinity;
    let askedAt = { time: world.time, now: node.now() };
    for await (const event of stream) {
      if (!connection.isOpen) return undefined;
      if (left-- === 0) return void world.fault('dropped reader', node);
      world.trace?.(`event of ${run.id}`, [event.id, event.event, event.data.step ?? event.data.code]);
      if (askedAt.now >= expiresAt)
        world.violate('rights', `an event of ${run.id} came after its reader's token had expired`);
      if (askedAt.time > Math.max(run.deletedAt ?? Infinity, node.calmFrom) + DELETE_MS)
        world.violate('rights', `an event of ${run.id} came after it had been deleted`);
      if (event.event !== 'process_step') return this.#takeEnding(event);
      this.#takeStep(event);
      if (paceMs) await sleep(paceMs);
      connection.lagMs += paceMs ?? 0;
      askedAt = { time: world.time, now: node.now() };
    }
    world.violate('ending', `a stream of ${run.id} closed without an ending`);
    return undefined;
  }

  #takeStep({ id, data: { step } }) {
    const had = this.steps[step.index];
    const violate = (what) => this.#world.violate('writer', `step ${step.index} of ${this.#run.id} ${what}`);
    if (step.delta !== undefined) {
      if (had?.status !== 'streaming') violate('had a delta while it was not open');
      else had[had.type === 'tool_call' ? 'arguments' : 'content'] += step.delta;
      return;
    }
    const isClosing = had?.status === 'streaming' && !/^(streaming|discarded)$/.test(step.status);
    if (isClosing && !textOf(step).startsWith(textOf(had))) violate(`was "${textOf(had)}", and then "${textOf(step)}"`);
    this.steps[step.index] = { ...step };
    // An open step has as much text as there was just then, and a deleted file leaves its step.
    const { images, files, ...lasting } = step;
    if (id) this.#pass(id, step.status === 'streaming' ? [step.index, step.type, step.created_at] : lasting);
  }

  #takeEnding(ending) {
    const { id, event, data } = ending;
    const run = this.#run;
    if (!id) {
      if (data.code !== 'store_unavailable')
        this.#world.violate('bug', `a stream of ${run.id} broke off: ${data.content}`);
      return ending;
    }
    // A client that comes back to a pause is told of it again.
    if (id !== this.lastEventId) this.#pass(id, [event, data.stop_reason, data.code, data.content]);
    if (data.stop_reason === 'paused') return ending;
    if (run.ending && run.ending.id !== id)
      this.#world.violate('ending', `${run.id} ended as ${run.ending.id} and as ${id}`);
    this.ending = run.ending = ending;
    run.endedAt ??= this.#world.time;
    run.views.push(this);
    return ending;
  }

  /** Ids only go up, and each stands for the same to every reader on every node. */
  #pass(id, meaning) {
    const { seen } = this.#run;
    const position = Number(/\d+$/.exec(id));
    if (position <= this.#position) this.#world.violate('writer', `${id} came after ${this.lastEventId}`);
    if (seen.has(id) && !isDeepStrictEqual(seen.get(id), meaning))
      this.#world.violate('writer', `${id} was ${JSON.stringify(seen.get(id))}, and ${JSON.stringify(meaning)}`);
    seen.set(id, meaning);
    this.#position = position;
    this.lastEventId = id;
  }
}
