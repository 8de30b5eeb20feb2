import assert from 'node:assert/strict';
import { createParser } from 'eventsource-parser';
import { vi } from 'vitest';

export const until = (holds) => vi.waitUntil(holds, { timeout: 30_000, interval: 5 });

/** What a client holds after these events, by the one rule of the API. */
export function stepsAfter(events) {
  const steps = [];
  for (const { event, data } of events) {
    if (event !== 'process_step') continue;
    const { step } = data;
    const field = step.type === 'tool_call' ? 'arguments' : 'content';
    const held = steps[step.index];
    steps[step.index] = 'delta' in step ? { ...held, [field]: held[field] + step.delta } : step;
  }
  return steps;
}

export const visible = (steps, type) => steps.filter((step) => step.type === type && step.status !== 'discarded');

export const textIn = (steps) =>
  visible(steps, 'text')
    .map(({ content }) => content)
    .join('');

/** The results, in the order of their calls. */
export const resultsIn = (steps) =>
  visible(steps, 'tool_call').map((call) => steps.find((step) => step.id_ref === call.id));

/** An SSE response, read in the background. */
export class Stream {
  events = [];
  comments = 0;
  lastId;

  static async open(url, init) {
    const controller = new AbortController();
    const response = await fetch(url, { ...init, signal: controller.signal });
    if (response.status !== 200) assert.fail(`${url} answered ${response.status}: ${await response.text()}`);
    return new Stream(response, controller);
  }

  constructor(response, controller) {
    this.headers = response.headers;
    this.runId = response.headers.get('x-run-id');
    this.controller = controller;
    this.closed = this.read(response.body).catch((error) => {
      this.failure = error;
    });
  }

  get steps() {
    return stepsAfter(this.events);
  }

  async read(body) {
    const parser = createParser({
      onComment: () => this.comments++,
      onEvent: ({ id, event, data }) => {
        this.lastId = id ?? this.lastId;
        this.events.push({ id, event, data: JSON.parse(data), lastId: this.lastId });
      },
    });
    for await (const text of body.pipeThrough(new TextDecoderStream())) parser.feed(text);
  }

  untilText(text) {
    return until(() => textIn(this.steps).includes(text));
  }

  untilStep(matches) {
    return until(() => this.steps.find((step) => step && matches(step)));
  }

  async hangUp() {
    this.controller.abort();
    await this.closed;
  }

  /** Waits for the end, and holds every stream to its promise: exactly one ending, and last. */
  async end(expected = 'done') {
    await this.closed;
    assert.ifError(this.failure);
    const last = this.events.at(-1);
    assert.deepEqual(
      this.events.filter(({ event }) => event !== 'process_step'),
      [last],
    );
    assert.equal(last.event, expected, JSON.stringify(last.data).slice(0, 1000));
    return { ...last.data, steps: this.steps, events: this.events };
  }
}
