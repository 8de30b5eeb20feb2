import type { Feed } from '../../live/feed.ts';
import { noSuchRun } from '../../live/feeds.ts';
import type { Logged, RunStart } from '../../log/entries.ts';
import { revealed } from '../../log/revealed.ts';
import { initialState } from '../../log/state.ts';
import { timelineOf } from '../../log/timeline.ts';
import { recordOf } from '../../log/views.ts';
import type { Caller } from '../../policy/caller.ts';
import type { AdminRun, ModelCall, ModelCallQuery } from '../../protocol/admin.ts';
import type { RunStatus, Step } from '../../protocol/events.ts';
import { noRoom, Refusal } from '../../protocol/refusal.ts';
import type { Memory } from '../../support/memory.ts';
import { emptied, type Fillings } from '../../support/slots.ts';
import { quote } from '../../support/text.ts';
import type { Dependencies } from '../dependencies.ts';
import { cancelRun } from '../run-access.ts';
import { logAccess } from './audit.ts';
import { replayRequest } from './replay.ts';
import { shownRequest } from './shown-request.ts';

/** A run's log, and what its feed knew beside it at that moment. */
interface Snapshot {
  id: string;
  start: Logged<RunStart>;
  entries: Logged[];
  status: RunStatus;
  steps: Step[];
}

/** Any owner's run, as an admin sees it. */
export class AdminRuns {
  readonly #deps: Dependencies;
  readonly #memory: Memory;

  constructor(deps: Dependencies, memory: Memory) {
    this.#deps = deps;
    this.#memory = memory;
  }

  read(admin: Caller, id: string): Promise<AdminRun> {
    return this.#withLog(id, (log) => {
      logAccess(this.#deps.logger, admin, { action: 'read_run', owner: log.start.owner, run_id: id });
      return this.#deps.store.feedback.addTo(inFull(log));
    });
  }

  /** For a caller that has logged the access itself. */
  inFull(id: string): Promise<AdminRun> {
    return this.#withLog(id, inFull);
  }

  /** The call has a slot for the bytes of each of its files. */
  modelCall(
    admin: Caller,
    id: string,
    number: string,
    { files }: ModelCallQuery,
  ): Promise<{ value: ModelCall; fillings: Fillings }> {
    if (!/^\d{1,9}$/.test(number))
      throw new Refusal('invalid_request', `${quote(number)} is not the number of a model call. The first is 0.`);
    const n = Number(number);
    return this.#withLog(id, async (log) => {
      const { timeline, steps } = inFull(log);
      const calls = timeline.filter((span) => span.type === 'model_call');
      const span = calls.find((call) => call.n === n);
      if (!span) throw new Refusal('not_found', `There is no model call ${n}: the run has made ${calls.length}.`);
      logAccess(this.#deps.logger, admin, {
        action: 'read_model_call',
        owner: log.start.owner,
        run_id: id,
        model_call: n,
      });
      const { request, lacks, summary } = await replayRequest(log, span, { ...this.#deps, memory: this.#memory });
      const { type, step_ids, ...facts } = span;
      const fillings = request.files ?? new Map();
      const answered = new Set(step_ids);
      const answer = { steps: steps.filter((step) => answered.has(step.id)), summary };
      return {
        value: { run_id: id, ...facts, ...shownRequest(request), lacks, ...answer },
        fillings: files === 'inline' ? fillings : emptied(fillings),
      };
    });
  }

  cancel(admin: Caller, id: string): Promise<RunStatus> {
    const { feeds, logger } = this.#deps;
    return feeds.use(id, (feed) => {
      logAccess(logger, admin, { action: 'cancel_run', owner: feed.state.owner, run_id: id });
      return cancelRun(feeds, feed);
    });
  }

  #withLog<T>(id: string, work: (log: Snapshot) => T | Promise<T>): Promise<T> {
    return this.#deps.feeds.use(id, async (feed) => {
      if (!this.#memory.hasRoomFor(feed.size.bytes)) throw noRoom({ run_id: id });
      const room = this.#memory.hold(feed.size.bytes);
      try {
        return await work(await this.#snapshotOf(feed));
      } finally {
        room.resize(0);
      }
    });
  }

  async #snapshotOf(feed: Feed): Promise<Snapshot> {
    const { id } = feed.state;
    const [rows, status, steps] = [feed.rows, feed.status, feed.steps()];
    const [start, ...entries] = (await this.#deps.store.runs.readLog(id, 0))?.rows.slice(0, rows).flat() ?? [];
    if (start?.type !== 'run.started') throw noSuchRun(id);
    return { id, start, entries, status, steps };
  }
}

function inFull({ id, start, entries, status, steps: usual }: Snapshot): AdminRun {
  const state = initialState(id, revealed(start)[0] as typeof start);
  const timeline = timelineOf(state, entries.flatMap(revealed), status);
  const steps = state.steps.map((step) => {
    const asUsual = usual[step.index] ?? step;
    if ('hidden' in asUsual && asUsual.hidden) return { ...step, hidden: asUsual.hidden };
    // The text of an open step is not in the log yet.
    return step.status === 'streaming' ? asUsual : step;
  });
  return { ...recordOf(state, status, steps), timeline };
}
