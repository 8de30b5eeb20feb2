import type { Accepted, Done, Ending, RunEvent, Step } from '../src/protocol/events.ts';
import type { Effect } from '../src/protocol/resources.ts';
import type { ResumeRequestInput } from '../src/protocol/resume-request.ts';
import { type ClientTools, runClientTools, type ToolAnswers } from './client-tools.ts';
import { connect } from './connection.ts';
import { StepstreamError } from './errors.ts';
import { type Call, type ClientOptions, json, pathOf, withIdempotencyKey } from './http.ts';
import { retryWhileUnavailable } from './retry.ts';

/** What a page draws. It is replaced on every change, and a step that has not changed stays the same object. */
export interface RunState {
  runId?: string;
  /** In order, discarded ones included. */
  steps: Step[];
  connection: 'connecting' | 'open' | 'reconnecting' | 'closed';
  /** Set when the run has ended or paused. A pause stays beside the error of a `resume` that was refused. */
  done?: Done;
  /** Set when it has failed, been refused, or stayed out of reach. */
  error?: StepstreamError;
}

export interface RunOptions {
  /** Functions for the request's client tools. They are run, and the run resumed, without more ado. */
  tools?: ClientTools;
}

/** One run, as a client sees it. */
export class Run {
  state: RunState = { steps: [], connection: 'connecting' };
  private readonly options: ClientOptions;
  private readonly first: Call;
  private readonly query: object;
  private readonly tools: ClientTools;
  /** By index. While catching up, a later step can come before an earlier one. */
  private readonly held: Step[] = [];
  private readonly listeners = new Set<(state: RunState, events: RunEvent[]) => void>();
  /** The results of client tools, kept so that none runs twice. */
  private readonly results: ToolAnswers = new Map();
  private controller = new AbortController();
  private ending: Ending | undefined;
  private lastId: string | undefined;

  constructor(options: ClientOptions, first: Call, query: object, { tools = {} }: RunOptions) {
    this.options = options;
    this.query = query;
    this.tools = tools;
    this.first = first;
    this.follow(first);
  }

  /** Calls the listener now, and after every change. Returns the way to stop. */
  subscribe = (listener: (state: RunState, events: RunEvent[]) => void): (() => void) => {
    this.listeners.add(listener);
    listener(this.state, []);
    return () => void this.listeners.delete(listener);
  };

  /** The steps so far, whole, and then each event up to the ending. */
  async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
    const queue: RunEvent[] = this.state.steps.map((step) => ({ event: 'process_step', data: { step } }));
    let wake = () => {};
    const unsubscribe = this.subscribe((_, events) => {
      for (const event of events) queue.push(event);
      wake();
    });
    try {
      while (queue.length > 0 || this.state.connection !== 'closed') {
        if (queue.length > 0) yield* queue.splice(0);
        else
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
      }
    } finally {
      unsubscribe();
    }
    if (this.ending) yield this.ending;
    else if (this.state.error) throw this.state.error;
  }

  /** The run's ending or next pause. Rejects with a `StepstreamError`. */
  async result(): Promise<Done> {
    const { done, error } = await this.when(({ connection }) => connection === 'closed');
    if (done && !error) return done;
    throw error ?? new StepstreamError('closed', 'The run is no longer being followed.');
  }

  /** Cancels the run, even one whose id has not yet come. */
  async stop(): Promise<void> {
    const { runId } = await this.when((state) => state.runId !== undefined || state.connection === 'closed');
    if (!runId) return;
    await this.post('cancel');
    // A paused run has no stream on which its ending could come.
    if (this.state.connection === 'closed' || this.ending) this.reconnect();
  }

  /** Answers waiting calls, or takes the next step. If it is refused, `result` and `state.error` say why. */
  resume(body: ResumeRequestInput & { background: true }): Promise<Accepted>;
  resume(body?: ResumeRequestInput): Promise<Done>;
  resume(body: ResumeRequestInput = {}): Promise<Done | Accepted> {
    if (body.background) return this.post('resume', body);
    this.follow(this.resumption(body));
    return this.result();
  }

  /** Withdraws the last iteration of a paused run. Returns the calls that had already run. */
  async undo(): Promise<Effect[]> {
    const { effects } = await this.post<{ effects: Effect[] }>('undo');
    this.reconnect();
    await this.result();
    return effects;
  }

  /** Follows the run afresh: after `close`, after giving up, or to see what someone else has done. */
  reconnect(): void {
    this.follow(this.state.runId ? { path: this.eventsPath(this.query) } : this.first);
  }

  /** Stays with a paused run, and follows it again once it goes on: someone else has answered, or a wait has expired. */
  watch(): void {
    if (this.state.done?.stop_reason !== 'paused') return;
    const signal = this.restart();
    const update = (change: Partial<RunState>) => signal.aborted || this.update(change);
    const query = { ...this.query, wait: true };
    const call = { path: this.eventsPath(query), headers: { 'last-event-id': this.lastId ?? '' } };
    connect(this.options, call, query, signal, {
      onOpen: () => update({ connection: 'open' }),
      onRetry: () => update({ connection: 'reconnecting' }),
      // A stream that waits would not tell of the next pause. What has no id is a waiting step, told again.
      onEvents: (events) => !signal.aborted && events.some(({ id }) => id) && this.reconnect(),
    }).catch((cause) => update({ connection: 'closed', error: asStepstreamError(cause) }));
  }

  /** Stops following. The run goes on. */
  close(): void {
    this.controller.abort();
    this.update({ connection: 'closed' });
  }

  /** `automatic`: the call carries the results of client tools. */
  private async follow(first: Call, automatic = false): Promise<void> {
    const paused = this.state.done;
    const signal = this.restart();
    const update = (change: Partial<RunState>, events?: RunEvent[]) => signal.aborted || this.update(change, events);
    this.ending = undefined;
    update({ connection: 'connecting', done: undefined, error: undefined });
    try {
      const ending = await connect(this.options, first, this.query, signal, {
        onOpen: (runId) => update({ runId, connection: 'open' }),
        onRetry: () => update({ connection: 'reconnecting' }),
        onEvents: (events) => signal.aborted || this.fold(events),
      });
      if (!ending || signal.aborted) return;
      this.ending = ending;
      const answers = await runClientTools(ending, this.state.steps, this.tools, this.results);
      if (signal.aborted) return;
      if (answers.length > 0) return this.follow(this.resumption({ answers }), true);
      const { event, data } = ending;
      update({
        connection: 'closed',
        ...(event === 'done'
          ? { done: data }
          : { error: new StepstreamError(data.code, data.content, undefined, data) }),
      });
    } catch (cause) {
      const error = asStepstreamError(cause);
      // Another tab has answered first.
      if (automatic && error.status === 409 && !signal.aborted) return this.reconnect();
      update({ connection: 'closed', error, done: error.status ? paused : undefined });
    }
  }

  /** Ends whatever connection there is. Returns the signal of the next. */
  private restart(): AbortSignal {
    this.controller.abort();
    this.controller = new AbortController();
    return this.controller.signal;
  }

  private eventsPath(query: object): string {
    return pathOf(['runs', this.state.runId ?? '', 'events'], query);
  }

  private fold(all: RunEvent[]): void {
    this.lastId = all.findLast(({ id }) => id)?.id ?? this.lastId;
    const events = all.filter((event) => event.event === 'process_step');
    for (const {
      data: { step },
    } of events) {
      const held = this.held[step.index];
      if (!('delta' in step)) this.held[step.index] = step;
      else if (held?.type === 'tool_call') this.held[step.index] = { ...held, arguments: held.arguments + step.delta };
      else if (held) this.held[step.index] = { ...held, content: held.content + step.delta };
    }
    this.update({ steps: this.held.filter(Boolean) }, events);
  }

  private update(change: Partial<RunState>, events: RunEvent[] = []): void {
    this.state = { ...this.state, ...change };
    for (const listener of this.listeners) {
      try {
        listener(this.state, events);
      } catch (error) {
        // A fault in one listener must not cost the others the run.
        console.error(error);
      }
    }
  }

  private when(holds: (state: RunState) => boolean): Promise<RunState> {
    return new Promise((resolve) => {
      const listener = (state: RunState) => {
        if (!holds(state)) return;
        this.listeners.delete(listener);
        resolve(state);
      };
      this.subscribe(listener);
    });
  }

  private resumption(body: ResumeRequestInput): Call {
    const call = this.action('resume');
    // From our own last event, since someone else may have moved the run on meanwhile.
    const headers = { ...call.headers, ...(this.lastId && { 'last-event-id': this.lastId }) };
    return { ...call, headers, body: { ...this.query, wait: undefined, ...body, stream: true } };
  }

  private action(name: string): Call {
    return { method: 'POST', path: pathOf(['runs', this.state.runId ?? '', name]), headers: withIdempotencyKey() };
  }

  private post<Reply>(name: string, body?: object): Promise<Reply> {
    const call = { ...this.action(name), body };
    return retryWhileUnavailable(() => json(this.options, call), this.options.giveUpAfterMs);
  }
}

const asStepstreamError = (cause: unknown) =>
  cause instanceof StepstreamError ? cause : new StepstreamError('client_error', String(cause));
