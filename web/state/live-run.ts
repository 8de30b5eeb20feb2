import { type Done, type Run, type RunState, type Step, StepstreamError } from '../../client/index.ts';
import { account } from './account.ts';
import { client, report } from './server.ts';
import { thread, turnWith, updateTurn } from './thread.ts';
import { answerOf, type Pending, type Seen, type Summary } from './turn.ts';

export type CallAnswer = NonNullable<NonNullable<Parameters<Run['resume']>[0]>['answers']>[number];

interface Listener {
  onEnd(): void;
  /** The run can no longer be followed. */
  onBreak(error: StepstreamError): void;
}

/** Keeps a turn on screen in step with its run, whoever moves that on. */
export class LiveRun {
  readonly runId: string;
  readonly #run: Run;
  readonly #listener: Listener;
  readonly #left = new AbortController();
  /** The steps that have been answered from this page. */
  readonly #answered = new Set<string>();
  #ending: Done | StepstreamError | undefined;
  #knownWaits = new WeakSet<Step>();
  /** What was being written when Stop was pressed. */
  #atStop: Step[] | undefined;
  #runsToEnd = false;

  constructor(runId: string, run: Run, listener: Listener) {
    this.runId = runId;
    this.#run = run;
    this.#listener = listener;
    const { signal } = this.#left;
    run.subscribe((state) => signal.aborted || this.#show(state));
    // A browser gives a server only six connections, which tabs that nobody looks at must not use up.
    const onVisibility = () => (document.hidden ? this.#isPaused && run.close() : this.#isPaused && run.watch());
    document.addEventListener('visibilitychange', onVisibility, { signal });
  }

  /** The run goes on without the page. */
  leave(): void {
    this.#left.abort();
    this.#run.close();
  }

  async stop(): Promise<void> {
    this.#runsToEnd = false;
    this.#atStop = this.#run.state.steps.filter(({ status }) => status === 'streaming');
    await this.#run.stop();
  }

  async answer(answer: CallAnswer): Promise<void> {
    const asked = this.#pending.find(({ step_id }) => step_id === answer.step_id);
    this.#answered.add(answer.step_id);
    try {
      await this.#post(() => this.#run.resume({ answers: [answer], background: true }));
    } catch (error) {
      this.#answered.delete(answer.step_id);
      if (!(error instanceof StepstreamError && error.status === 409)) throw error;
      // Not thrown, since the form that would show it is about to go.
      this.#tell(['Your answer came too late.']);
      return;
    }
    updateTurn(this.runId, { pending: this.#pending.filter((each) => each !== asked) });
  }

  nextStep(): Promise<void> {
    return this.#post(() => this.#run.resume({ background: true }));
  }

  /** Takes every further step as it comes. */
  async runToEnd(): Promise<void> {
    this.#runsToEnd = true;
    try {
      await this.nextStep();
    } catch (error) {
      this.#runsToEnd = false;
      throw error;
    }
  }

  undo(): Promise<void> {
    return this.#post(() => this.#run.undo());
  }

  /** Whether it is taken or refused, the pause that is on screen may be over. A refused key says nothing of that. */
  async #post(request: () => Promise<unknown>): Promise<void> {
    const pause = this.#run.state.done;
    const lookAgain = () =>
      pause && this.#run.state.done === pause && !this.#left.signal.aborted && this.#run.reconnect();
    try {
      await request();
    } catch (error) {
      if (!(error instanceof StepstreamError && error.status === 401)) lookAgain();
      throw error;
    }
    lookAgain();
  }

  get #isPaused(): boolean {
    return this.#run.state.done?.stop_reason === 'paused';
  }

  get #pending(): Pending[] {
    return turnWith(this.runId)?.pending ?? [];
  }

  #show({ steps, connection, done, error }: RunState): void {
    if (connection !== 'connecting') thread.set({ isReconnecting: connection === 'reconnecting' });
    this.#showSteps(steps);
    const ending = error ?? done;
    if (!ending) {
      if (connection !== 'open') return;
      updateTurn(this.runId, { phase: 'running' });
      this.#learnWaits(steps);
    } else if (ending !== this.#ending) {
      this.#ending = ending;
      if (error) this.#fail(error);
      else if (done?.stop_reason === 'paused') this.#pause(done);
      else if (done) this.#end(done);
    }
  }

  #showSteps(steps: Step[]): void {
    const turn = turnWith(this.runId);
    // A run that is joined catches up from nothing, and the stored steps are already on screen.
    if (!turn || steps === turn.steps || steps.length < turn.steps.length) return;
    const stepOf = ({ step_id }: Pending) => steps.find(({ id }) => id === step_id);
    const over = turn.pending.filter((each) => stepOf(each)?.status !== 'waiting');
    updateTurn(this.runId, { steps, pending: turn.pending.filter((each) => !over.includes(each)) });
    const news = over
      .filter(({ kind, step_id }) => kind === 'approval' && !this.#answered.has(step_id) && !this.#atStop)
      .flatMap((each) => newsOf(stepOf(each)));
    if (news.length > 0) this.#tell(news);
  }

  /** A stream says what its calls wait for only when it pauses, and one slow call puts that off. */
  #learnWaits(steps: Step[]): void {
    const waiting = steps.filter(({ status }) => status === 'waiting');
    const isUnknown = (step: Step) =>
      !this.#knownWaits.has(step) && !this.#pending.some(({ step_id }) => step_id === step.id);
    if (!waiting.some(isUnknown)) return;
    this.#knownWaits = new WeakSet(waiting);
    client.runs.get(this.runId, { files: 'ids' }).then(
      ({ pending = [] }) => {
        const { steps: now, done } = this.#run.state;
        const stillWaits = ({ step_id }: Pending) => waiting.some((step) => step.id === step_id && now.includes(step));
        const added = pending.filter(
          (each) => stillWaits(each) && !this.#pending.some(({ step_id }) => step_id === each.step_id),
        );
        if (!done) updateTurn(this.runId, { pending: [...this.#pending, ...added] });
      },
      // The pause will tell.
      () => {},
    );
  }

  #pause(summary: Done): void {
    const { pending = [] } = summary;
    const goesOn = this.#runsToEnd && pending.length === 0;
    updateTurn(this.runId, { phase: goesOn ? 'running' : 'paused', summary, pending });
    if (goesOn) this.runToEnd().catch(report);
    else if (!document.hidden) this.#run.watch();
  }

  #fail(error: StepstreamError): void {
    // The client gives up after five minutes. A page that is still open is still waiting.
    if (error.code === 'connection_lost' || [502, 503, 504].includes(error.status ?? 0)) {
      thread.set({ isReconnecting: true });
      this.#run.reconnect();
    } else if ('run_id' in error.details && !error.status)
      this.#end(error.details as unknown as Summary, error.message);
    else this.#listener.onBreak(error);
  }

  #end(summary: Summary, failure?: string): void {
    const { steps } = this.#run.state;
    const written = answerOf({ steps: this.#atStop ?? [] });
    if (!answerOf({ steps }).includes(written)) this.#note({ lostText: written });
    updateTurn(this.runId, { phase: 'ended', steps, summary, failure, pending: [] });
    this.leave();
    this.#listener.onEnd();
  }

  #tell(news: string[]): void {
    this.#note({ news: [...(turnWith(this.runId)?.seen?.news ?? []), ...news] });
  }

  #note(change: Seen): void {
    updateTurn(this.runId, { seen: { ...turnWith(this.runId)?.seen, ...change } });
  }
}

function newsOf(call: Step | undefined): string | [] {
  if (call?.type !== 'tool_call') return [];
  const { name, answered_by: by } = call;
  if (!by) return `Nobody answered the call of ${name} before it expired or was withdrawn.`;
  return `The call of ${name} was answered ${by === account.value.me?.owner ? 'in another window' : `by ${by}`}.`;
}
