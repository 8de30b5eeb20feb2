// Simulated time. One event runs, with every promise that it settles, and then the clock moves on to the next.
// So whatever code is running belongs to the process of that event, provided that processes share no promise.

import { idMaker } from '../src/support/ids.ts';

const START = Date.UTC(2030, 0, 1, 12);
/** Node settles promises between any two immediates, also between those of one turn of its loop. */
const EVENTS_PER_TURN = 256;

/** The process whose code is running. */
export let current;

export function enter(process) {
  current = process;
}

/** What the product takes for the system's clock. */
export const clock = {
  now: () => current.now(),
  monotonic: () => current.scheduler.time,
  after: (ms, task) => current.after(Math.max(1, ms), task),
  every(ms, task) {
    const timer = current.after(ms, () => {
      timer.at = timer.process.scheduler.time + ms;
      timer.process.scheduler.add(timer);
      task();
    });
    return timer;
  },
  cancel(timer) {
    if (timer) timer.task = undefined;
  },
};

export const sleep = (ms) => new Promise((resolve) => current.after(ms, resolve));

class Event {
  order = 0;

  constructor(process, at, task) {
    this.process = process;
    this.at = at;
    this.task = task;
  }

  unref() {
    return this;
  }
}

/** A node, the database, or everyone outside: something with a clock and an event loop of its own. */
export class Process {
  /** How far its clock is from the true time. */
  offset = 0;
  isDead = false;
  /** While it is frozen: the events that it has missed. */
  missed;
  #afterIo = [];

  constructor(world, name) {
    this.world = world;
    this.name = name;
    this.scheduler = world.scheduler;
    this.newId = idMaker((pool) => world.random.fill(pool));
  }

  now() {
    return START + Math.floor(this.scheduler.time) + this.offset;
  }

  after(ms, task) {
    return this.scheduler.add(new Event(this, this.scheduler.time + ms, task));
  }

  afterIo(task) {
    const tasks = this.#afterIo;
    if (tasks.push(task) > 1) return;
    this.after(this.world.random.fraction() / 4, () => {
      for (const each of tasks) each();
      tasks.length = 0;
    });
  }

  freeze() {
    this.missed ??= [];
  }

  thaw() {
    const missed = this.missed ?? [];
    this.missed = undefined;
    for (const event of missed) this.scheduler.add(Object.assign(event, { at: this.scheduler.time }));
  }
}

const isBefore = (one, other) => one.at < other.at || (one.at === other.at && one.order < other.order);

export class Scheduler {
  /** The true time, in milliseconds since the start. */
  time = 0;
  events = 0;
  /** A binary heap, with the next event first. */
  #heap = [];
  #added = 0;

  add(event) {
    const heap = this.#heap;
    event.order = this.#added++;
    let at = heap.length;
    for (; at > 0 && isBefore(event, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = event;
    return event;
  }

  /** Runs events until `isOver` says so. */
  async run(isOver) {
    const step = () => isOver() || this.#step();
    while (!isOver()) {
      for (let count = 0; count < EVENTS_PER_TURN; count++) setImmediate(step);
      await new Promise(setImmediate);
    }
  }

  #step() {
    while (this.#heap.length > 0) {
      const event = this.#take();
      const { process, task } = event;
      if (!task || process.isDead) continue;
      if (process.missed) {
        process.missed.push(event);
        continue;
      }
      this.time = event.at;
      this.events++;
      current = process;
      task();
      return;
    }
  }

  #take() {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[at] = heap[child];
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }
}
