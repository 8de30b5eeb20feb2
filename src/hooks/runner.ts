import type { Logger } from 'pino';
import type { RunState } from '../log/state.ts';
import { withinTime } from '../support/timers.ts';
import type { RunInfo } from '../tools/tool.ts';
import type { Hooks, Interventions, Observations, Observer } from './hooks.ts';
import { HOOKS, type InterventionRows, type Occurrence } from './table.ts';

const HOOK_TIMEOUT_MS = 30_000;

/** Any hook. The table sees to it that each is given the event of its own name. */
type Listener = (event: object) => unknown;

/** Puts the bytes of stored files back into the messages of an event. */
type WithFiles = <Event extends object>(event: Event) => Promise<Event>;

const isObserved = (name: string): name is keyof Observations => 'watch' in HOOKS[name as keyof Hooks];

/** Calls the operator's hooks, and the server's own observers. */
export class HookRunner {
  readonly #hooks: Hooks;
  readonly #logger: Logger;
  readonly #withFiles: WithFiles;
  readonly #observers: { name: keyof Observations; listeners: Listener[] }[];

  constructor(hooks: Hooks, ownObservers: Observer[], logger: Logger, withFiles: WithFiles) {
    this.#withFiles = withFiles;
    this.#hooks = hooks;
    this.#logger = logger;
    this.#observers = Object.keys(HOOKS)
      .filter(isObserved)
      .map((name) => {
        const own = ownObservers.flatMap((observer) => (observer[name] as Listener | undefined) ?? []);
        const theirs = hooks[name] as Listener | undefined;
        // The operator's code gets copies, so that it cannot change a run by accident.
        const tell = (event: object) => theirs?.(structuredClone(event));
        const listener = name === 'onRunStart' ? (event: object) => withFiles(event).then(tell) : tell;
        return { name, listeners: theirs ? [...own, listener] : own };
      })
      .filter(({ listeners }) => listeners.length > 0);
  }

  /** Tells observers what a new entry means. Entries that are only read back from the store never come here. */
  observe(state: RunState, entry: Occurrence): void {
    for (const { name, listeners } of this.#observers) {
      const details = HOOKS[name].watch(state, entry);
      if (!details) continue;
      const event = Object.assign(runInfo(state), details);
      for (const listener of listeners) {
        Promise.resolve(event)
          .then(listener)
          .catch((error) => this.#noteFailure(name, state, error));
      }
    }
  }

  /** Waits for a hook's verdict. It never rejects. */
  async ask<Name extends keyof Interventions>(
    name: Name,
    state: RunState,
    given: Interventions[Name]['given'],
  ): Promise<Interventions[Name]['verdict']> {
    const { read, onFailure } = (HOOKS as InterventionRows)[name];
    const hook = (this.#hooks[name] as Listener | undefined)?.bind(this.#hooks);
    try {
      return read(hook && (await callOperator(hook, state, await this.#withFiles(given))));
    } catch (error) {
      this.#noteFailure(name, state, error);
      return onFailure;
    }
  }

  #noteFailure(hook: keyof Hooks, { id }: RunState, error: unknown): void {
    this.#logger.error({ err: error, run_id: id, hook }, 'hook failed');
  }
}

/** Calls a function of the operator's that the run waits for: with a copy of its facts, and a time limit. */
export function callOperator<Given, Result>(
  hook: (event: RunInfo & Given) => Result | Promise<Result>,
  state: RunState,
  given: Given,
): Result | Promise<Result> {
  return withinTime(hook(structuredClone({ ...runInfo(state), ...given })), HOOK_TIMEOUT_MS);
}

function runInfo({ id, origin, createdAt, owner, claims, spec, conversation, metadata }: RunState): RunInfo {
  return {
    runId: id,
    requestId: origin?.requestId,
    traceparent: origin?.traceparent,
    createdAt,
    owner,
    claims,
    context: spec.context ?? {},
    agent: spec.agent,
    conversationId: conversation?.id,
    metadata,
  };
}
