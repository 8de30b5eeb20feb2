import type { Logger } from 'pino';
import type { RunState } from '../log/state.ts';
import { clock } from '../support/clock.ts';
import { forLog, withoutWordsOf } from '../support/errors.ts';
import { Trace } from '../support/stray-errors.ts';
import { finishesWithin, withinTime } from '../support/timers.ts';
import type { RunInfo } from '../tools/tool.ts';
import type { HookEvent, Hooks, Interventions, Observations, Observer } from './hooks.ts';
import { INTERVENTIONS, type Row, type Verdict } from './interventions.ts';
import { OBSERVATIONS, type Occurrence } from './observations.ts';
import { runInfo } from './run-info.ts';

const HOOK_TIMEOUT_MS = 30_000;

/** Any hook. The tables see to it that each is given the event of its own name. */
type Listener = (event: object) => unknown;

export interface RunnerOptions {
  hooks: Hooks;
  agents: [name: string, agent: { hooks?: Hooks }][];
  /** The server's own. */
  observers: Observer[];
  logger: Logger;
  /** Puts the bytes of stored files back into the messages of an event. */
  withFiles<Event extends object>(event: Event): Promise<Event>;
}

export interface AskOptions<Name extends keyof Interventions> {
  /** Whose hooks are asked after the global ones. The default is the run's own agent. */
  agents?: (string | undefined)[];
  /** Throws where a verdict cannot be carried out. That counts as the hook's failure. */
  check?(verdict: Verdict<Name>): void;
}

/** Calls the operator's hooks, and the server's own observers. */
export class HookRunner {
  readonly #options: RunnerOptions;
  readonly #agents: Map<string | undefined, Hooks>;
  /** Only those that someone listens to. */
  readonly #observed: { name: keyof Observations; own: Listener[] }[];
  readonly #telling = new Set<Promise<unknown>>();
  #isClosed = false;

  constructor(options: RunnerOptions) {
    this.#options = options;
    this.#agents = new Map(options.agents.flatMap(([name, { hooks }]) => (hooks ? [[name, hooks]] : [])));
    this.#observed = (Object.keys(OBSERVATIONS) as (keyof Observations)[])
      .map((name) => ({ name, own: options.observers.flatMap((each) => listenerIn(each, name)) }))
      .filter(({ name, own }) => own.length > 0 || this.anyoneHas(name));
  }

  has(name: keyof Hooks, agent: string | undefined): boolean {
    return (this.#options.hooks[name] ?? this.#agents.get(agent)?.[name]) !== undefined;
  }

  anyoneHas(name: keyof Hooks): boolean {
    return [undefined, ...this.#agents.keys()].some((agent) => this.has(name, agent));
  }

  /** Tells observers what a new entry means. Entries that are only read back from the store never come here. */
  observe(state: RunState, entry: Occurrence): void {
    for (const { name, own } of this.#observed) {
      const details = OBSERVATIONS[name](state, entry);
      if (!details) continue;
      const event = Object.assign(runInfo(state), details);
      const noteFailure = (error: unknown) => this.#noteFailure(name, event, error);
      for (const listener of own) Promise.resolve(event).then(listener).catch(noteFailure);
      if (!this.has(name, event.agent)) continue;
      const whole = name === 'onRunStart' ? this.#options.withFiles(event) : Promise.resolve(event);
      // The global hook hears of a tree's waits once, from the root, where they are answered.
      const isOwnOnly = name === 'onPause' && state.parent;
      const hooks = isOwnOnly
        ? [listenerIn(this.#agents.get(event.agent), name)].flat()
        : this.#listenersOf(name, [event.agent]);
      for (const hook of hooks) {
        const told = whole.then((given) => this.#call(name, hook, given)).catch(noteFailure);
        this.#telling.add(told);
        told.then(() => this.#telling.delete(told));
      }
    }
  }

  /** Waits for the verdict of the global hook, and then of the agent's. It never rejects. */
  async ask<Name extends keyof Interventions>(
    name: Name,
    run: RunState | RunInfo,
    given: Interventions[Name]['given'],
    { agents, check }: AskOptions<Name> = {},
  ): Promise<Verdict<Name>> {
    const { read, passOn, onFailure, isGuard }: Row<Name> = INTERVENTIONS[name];
    const info = 'spec' in run ? runInfo(run) : run;
    let verdict: Verdict<Name> = {};
    try {
      let event: HookEvent<Name> | undefined;
      for (const hook of this.#listenersOf(name, agents ?? [info.agent])) {
        event = event
          ? { ...event, ...passOn?.(verdict, event) }
          : { ...info, ...(await this.#options.withFiles(given)) };
        const returned = await this.#call(name, isGuard ? discreet(hook, given) : hook, event, HOOK_TIMEOUT_MS);
        if (returned !== undefined && returned !== null) verdict = read(returned, verdict);
        if (isFinal(verdict as object)) return verdict;
      }
      check?.(verdict);
      return verdict;
    } catch (error) {
      // A hook that a shutdown has left behind times out in a host that may long have moved on.
      if (!this.#isClosed) this.#noteFailure(name, info, forLog(error, given));
      return onFailure;
    }
  }

  /** Gives the observers that are at work this long to finish. */
  async close(ms: number): Promise<void> {
    this.#isClosed = true;
    if (!(await finishesWithin(Promise.all(this.#telling), ms)))
      this.#options.logger.warn({ count: this.#telling.size }, 'observers were cut off by the shutdown');
  }

  #listenersOf(name: keyof Hooks, agents: (string | undefined)[]): Listener[] {
    const holders = [this.#options.hooks, ...[...new Set(agents)].map((agent) => this.#agents.get(agent))];
    return holders.flatMap((hooks) => listenerIn(hooks, name));
  }

  /** An error of a timer or a listener that the hook has set going is its failure too, and not the process's. */
  #call(name: keyof Hooks, hook: Listener, event: RunInfo, limitMs?: number): Promise<unknown> {
    const { promise, resolve, reject } = deferred();
    const trace = new Trace(this.#options.logger.child({ run_id: event.runId, hook: name }), reject);
    // Nobody may be waiting for it any more, so it must not keep the process alive.
    const timer = limitMs
      ? clock.after(limitMs, () => reject(new Error(`No answer came within ${limitMs} ms.`))).unref()
      : undefined;
    // The operator's code gets a copy, so that it cannot change a run by accident.
    trace.run(async () => hook(structuredClone(event))).then(resolve, reject);
    return promise.finally(() => {
      trace.close();
      clock.cancel(timer);
    });
  }

  #noteFailure(hook: keyof Hooks, { runId, agent }: RunInfo, error: unknown): void {
    this.#options.logger.error({ err: error, run_id: runId, agent, hook }, 'hook failed');
  }
}

function deferred() {
  let resolve = (_: unknown) => {};
  let reject = resolve;
  const promise = new Promise((...settlers) => {
    [resolve, reject] = settlers;
  });
  return { promise, resolve, reject };
}

const listenerIn = (hooks: Hooks | undefined, name: keyof Hooks): Listener | [] =>
  (hooks?.[name] as Listener | undefined)?.bind(hooks) ?? [];

/** The same hook, whose errors have none of the words that it was to check. */
const discreet =
  (hook: Listener, given: object): Listener =>
  async (event) => {
    try {
      return await hook(event);
    } catch (error) {
      throw withoutWordsOf(given, error);
    }
  };

/** No later hook can undo it, so none is asked. */
const isFinal = ({ deny, retry }: { deny?: string; retry?: string } & object) => (deny ?? retry) !== undefined;

/** Calls a function of the operator's that the run waits for: with a copy of its facts, and a time limit. */
export function callOperator<Given, Result>(
  hook: (event: RunInfo & Given) => Result | Promise<Result>,
  state: RunState,
  given: Given,
): Result | Promise<Result> {
  return withinTime(hook(structuredClone({ ...runInfo(state), ...given })), HOOK_TIMEOUT_MS);
}
