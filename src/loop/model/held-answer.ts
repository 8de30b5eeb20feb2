import type { Interventions } from '../../hooks/hooks.ts';
import { madeCall } from '../../hooks/observations.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import { findCall } from '../../log/calls.ts';
import type { Attempt, Entry } from '../../log/entries.ts';
import { apply } from '../../log/fold.ts';
import { closeStep } from '../../log/fold-answer.ts';
import type { RunState } from '../../log/state.ts';
import { ProviderError } from '../../model/provider.ts';
import type { Step } from '../../protocol/events.ts';
import { clock } from '../../support/clock.ts';
import { AnswerWriter, type Stage } from './answer-writer.ts';
import type { Prompt } from './prompt.ts';

type Open = Attempt['open'];

/** Takes an answer as a run would, but on a copy of its state, and tells neither the log nor any reader. */
class Backstage implements Stage {
  readonly state: RunState;
  readonly entries: Entry[] = [];
  readonly feed = { openDraft: () => undefined, closeDraft() {}, wake() {} };
  readonly #notices: [code: string, content: string][] = [];

  constructor(state: RunState) {
    this.state = { ...state, steps: [...state.steps], changes: [], answer: { steps: [], calls: [] } };
  }

  append(entry: Entry): void {
    this.entries.push(entry);
    apply(this.state, { ...entry, at: clock.now() });
  }

  notice(code: string, content: string): void {
    this.#notices.push([code, content]);
  }

  readonly noticeOnce = this.notice;

  tellNotices(run: ActiveRun): void {
    for (const notice of this.#notices) run.noticeOnce(...notice);
  }
}

/** Writes an answer that nobody may see yet. Its attempt has no steps, so however that ends, nothing of it is logged. */
export class HeldAnswer extends AnswerWriter {
  readonly #stage: Backstage;
  #open: Open = [];

  constructor({ state }: ActiveRun, prompt: Prompt) {
    const stage = new Backstage(state);
    super(stage, prompt);
    this.#stage = stage;
  }

  /** All that a reader would get. */
  content(): Omit<Interventions['afterModelCall']['given'], 'iteration' | 'model'> {
    const { answer } = this.#stage.state;
    const { steps } = this;
    const textOf = (type: Step['type']) =>
      steps.map((step) => (step.type === type && 'content' in step ? step.content : '')).join('');
    const results = new Map(
      steps.flatMap((step) => (step.type === 'tool_result' ? [[step.id_ref, step.content]] : [])),
    );
    const calls = steps.flatMap((step) => {
      if (step.type !== 'tool_call') return [];
      // A hidden call's step has no arguments.
      const call = madeCall(step.tool_call_id, step.name, (findCall(answer, step.index) ?? step).arguments);
      return step.hosted ? { ...call, hosted: step.hosted, result: results.get(step.id) } : call;
    });
    const sources = steps.flatMap((step) => ('sources' in step && step.sources) || []);
    return { text: textOf('text'), thinking: textOf('thinking'), calls, sources };
  }

  /** Logs the answer's steps, and gives those that are still open. The run must have added none since it began. */
  release(run: ActiveRun): Open {
    for (const entry of this.#stage.entries) run.append(entry);
    return this.#open;
  }

  /** The same for the calls that the loop is to run, after this text. All else could repeat what the text replaces. */
  releaseAs(run: ActiveRun, text: string): Open {
    const { state, entries } = this.#stage;
    const open = text ? [{ step: run.state.steps.length, content: text }] : [];
    if (text) run.append({ type: 'text.opened', kind: 'text' });
    const moved = new Map<number, number>();
    for (const { step, id, name, hidden, arguments: content } of state.answer.calls) {
      moved.set(step, run.state.steps.length);
      open.push({ step: run.state.steps.length, content });
      run.append({ type: 'call.opened', id, name, hidden });
    }
    for (const entry of entries) {
      const step = 'step' in entry ? moved.get(entry.step) : undefined;
      if (step !== undefined) run.append({ ...entry, step } as Entry);
    }
    return open;
  }

  /** They are the server's own words, and hold whatever becomes of the answer. */
  tellNotices(run: ActiveRun): void {
    this.#stage.tellNotices(run);
  }

  /** An error can quote what the model wrote. */
  override censor(error: unknown, provider: string): unknown {
    if (!(error instanceof ProviderError) || (error.about !== 'answer' && this.steps.length === 0)) return error;
    return unquoted(error, provider);
  }

  protected override finish() {
    const { open, written } = super.finish();
    for (const { step, content } of open) closeStep(this.#stage.state, step, content, 'done');
    this.#open = open;
    return { open: [], written };
  }
}

export const unquoted = (error: ProviderError, provider: string): ProviderError =>
  new ProviderError(error.code, `Provider ${provider} did not finish its answer. Try again.`, error);
