import type { ActiveRun } from '../../live/active-run.ts';
import { unusedId } from '../../model/history.ts';
import type { HostedResult, ModelOutcome, ModelTool } from '../../model/provider.ts';
import type { Source, Step } from '../../protocol/events.ts';
import { streamedText } from '../../protocol/stream.ts';
import { cut, MAX_RESULT_CHARS } from '../../tools/result.ts';
import { AttemptSink } from './attempt-sink.ts';
import { CallUnwrapper } from './call-unwrapper.ts';
import { placeCitations } from './citations.ts';
import type { Prompt } from './prompt.ts';
import { StopTexts } from './stop-texts.ts';
import { readStrayMarkup } from './stray-markup.ts';

/** The handle of a call that there was no room for. */
const NO_STEP = -1;

/** A call that goes through the unwrapper may have no step yet, so its handle is below `NO_STEP`. This converts both ways. */
const handleOf = (number: number) => NO_STEP - 1 - number;

/** Where an answer is written: its run, or something that stands in for that. */
export interface Stage extends Pick<ActiveRun, 'state' | 'append' | 'notice' | 'noticeOnce'> {
  feed: Pick<ActiveRun['feed'], 'openDraft' | 'closeDraft' | 'wake'>;
}

/**
 * Turns one attempt's deltas into steps. This is the token path: a delta is pushed onto its step's draft,
 * and only the opening and closing of steps reach the log.
 */
export class AnswerWriter extends AttemptSink {
  readonly #run: Stage;
  readonly #prompt: Omit<Prompt, 'request'>;
  /** The text of every open step. Readers get the same arrays through the feed, except a hidden call's. */
  readonly #drafts = new Map<number, string[]>();
  readonly #callable: readonly ModelTool[];
  readonly #wantsJson: boolean;
  readonly #stop: StopTexts | undefined;
  readonly #unwrapper: CallUnwrapper | undefined;
  /** The step of each hosted call that is still open. */
  #hostedCalls: Map<string, number> | undefined;
  #citations: Source[] | undefined;
  #openText: { kind: 'thinking' | 'text'; step: number; draft: string[] } | undefined;

  constructor(run: Stage, { request, ...prompt }: Prompt) {
    super();
    this.#run = run;
    this.#prompt = prompt;
    this.#callable = request.toolChoice === 'none' ? [] : request.tools;
    this.#wantsJson = request.responseSchema !== undefined;
    this.#stop = request.stop && new StopTexts(request.stop);
    this.#unwrapper =
      prompt.wrapper &&
      new CallUnwrapper(prompt.wrapper, {
        open: (id, name) => this.#openCall(id, name),
        write: (step, text) => this.#writeArguments(step, text),
      });
  }

  /** What the log must keep of the prompt, which is not itself kept while the answer streams. */
  get asked(): Pick<Prompt, 'notes' | 'pleadsForAnswer'> {
    return this.#prompt;
  }

  /** The model wrote one of the request's `stop` texts. All that it wrote from there on was dropped. */
  get wasStopped(): boolean {
    return this.#stop?.wasMet === true;
  }

  /** The answer's steps so far. */
  get steps(): Step[] {
    return this.#stepsOfAnswer();
  }

  thinking(delta: string): void {
    if (delta && this.#goesOn()) this.#write('thinking', delta);
  }

  text(delta: string): void {
    if (this.#stop) this.alive();
    this.#write('text', this.#stop ? this.#stop.pass(delta) : delta);
  }

  // Calls stay open until the answer ends, because providers may interleave their fragments.
  openCall(id: string, alias: string): number {
    if (!this.#goesOn() || !this.admitItem(id + alias)) return NO_STEP;
    this.#closeText();
    const name = this.#prompt.toolMeantBy(alias);
    this.noteFirstToken();
    return this.#unwrapper ? handleOf(this.#unwrapper.open(id, name)) : this.#openCall(id, name);
  }

  callArguments(call: number, delta: string): void {
    if (!delta) return;
    if (call === NO_STEP) this.alive();
    else if (call < NO_STEP) this.#unwrapper?.write(handleOf(call), this.admit(delta));
    else if (this.#drafts.has(call)) this.#writeArguments(call, this.admit(delta));
  }

  openHostedCall(id: string, name: string): number {
    this.#releaseText();
    if (!this.admitItem(id + name)) return NO_STEP;
    this.#closeText();
    const step = this.#run.state.steps.length;
    this.#run.append({ type: 'hosted.opened', id, name });
    this.#startDraft(step);
    this.#hostedCalls = (this.#hostedCalls ?? new Map()).set(id, step);
    return step;
  }

  hostedResult(id: string, result: HostedResult): void {
    if (!this.admitItem()) return;
    this.#closeText();
    const step = this.#hostedCalls?.get(id);
    if (step !== undefined) this.#closeStep(step);
    this.#run.append({
      type: 'hosted.finished',
      id,
      result: { ...result, content: cut(result.content, MAX_RESULT_CHARS) },
    });
  }

  cite(source: Source): void {
    if (this.wasStopped || !this.admitItem()) return;
    this.#citations ??= [];
    this.#citations.push(source);
  }

  complete({ finish }: ModelOutcome): void {
    this.#releaseText();
    this.#unwrapper?.complete();
    if (this.#citations) this.#logCitations(this.#citations);
    else this.#mendText(finish === 'stop');
  }

  settingIgnored(setting: string, reason: string): void {
    this.#run.noticeOnce('setting_ignored', reason.includes(setting) ? reason : `${setting}: ${reason}`);
  }

  protected finish() {
    for (const call of this.#unwrapper?.unwrapped() ?? []) this.#run.append({ type: 'call.unwrapped', ...call });
    const open = [...this.#drafts].map(([step, draft]) => ({ step, content: draft.join('') }));
    const closed = this.#stepsOfAnswer().map(streamedText);
    for (const { step } of open) this.#run.feed.closeDraft(step);
    return { open, written: [...closed, ...open.map(({ content }) => content), ...(this.#unwrapper?.held() ?? [])] };
  }

  #openCall(id: string, name: string): number {
    this.#closeText();
    const { usedCallIds, isHidden } = this.#prompt;
    const hidden = isHidden(name) || undefined;
    const step = this.#run.state.steps.length;
    this.#run.append({ type: 'call.opened', id: unusedId(id, usedCallIds), name, hidden });
    this.#startDraft(step, hidden);
    return step;
  }

  #writeArguments(step: number, text: string): void {
    if (!text) return;
    this.#drafts.get(step)?.push(text);
    this.#run.feed.wake();
  }

  /** Something other than text has come. Says whether it is still part of the answer. */
  #goesOn(): boolean {
    if (this.wasStopped) this.alive();
    else this.#releaseText();
    return !this.wasStopped;
  }

  #releaseText(): void {
    if (this.#stop) this.#write('text', this.#stop.release());
  }

  #stepsOfAnswer(): Step[] {
    const { answer, steps } = this.#run.state;
    return answer.steps.flatMap((index) => steps[index] ?? []);
  }

  #logCitations(citations: Source[]): void {
    this.#closeText();
    const texts = this.#stepsOfAnswer().flatMap((step) => (step.type === 'text' ? step : []));
    for (const [step, sources] of placeCitations(citations, texts))
      this.#run.append({ type: 'text.cited', step, sources });
  }

  /** Markup that a model's server failed to take out. It is looked for once, at the end, so that deltas pay nothing. */
  #mendText(isWhole: boolean): void {
    const steps = this.#stepsOfAnswer();
    const [step, ...others] = steps.filter(({ type }) => type === 'text');
    if (!step || others.length > 0) return;
    const written = this.#drafts.get(step.index)?.join('') ?? streamedText(step);
    const hasCalls = steps.some(({ type }) => type === 'tool_call');
    const stray = readStrayMarkup(written, isWhole && !hasCalls ? this.#callable : [], this.#prompt.deferredNames);
    // A model whose reasoning came apart from its text was only talking about the tag.
    if (!stray || (stray.thinking && steps.some(({ type }) => type === 'thinking'))) return;
    this.#closeText();
    if (stray.text !== written) this.#run.append({ type: 'text.mended', step: step.index, content: stray.text });
    this.thinking(stray.thinking ?? '');
    for (const call of stray.calls) this.callArguments(this.openCall('', call.name), call.arguments);
    this.#unwrapper?.complete();
    if (stray.unreadCall && !this.#wantsJson)
      this.#run.notice(
        'unread_call',
        'The answer ends with what looks like a tool call written as text. It was not run.',
      );
  }

  #write(kind: 'thinking' | 'text', delta: string): void {
    if (!delta) return;
    const open = this.#openText?.kind === kind ? this.#openText : this.#startText(kind);
    open?.draft.push(this.admit(delta));
    this.#run.feed.wake();
  }

  #startText(kind: 'thinking' | 'text') {
    if (!this.admitItem()) return undefined;
    this.#closeText();
    const step = this.#run.state.steps.length;
    this.#run.append({ type: 'text.opened', kind });
    this.#openText = { kind, step, draft: this.#startDraft(step) };
    return this.#openText;
  }

  #startDraft(step: number, hidden = false): string[] {
    this.noteFirstToken();
    const draft = (hidden ? undefined : this.#run.feed.openDraft(step)) ?? [];
    this.#drafts.set(step, draft);
    return draft;
  }

  #closeText(): void {
    if (!this.#openText) return;
    this.#closeStep(this.#openText.step);
    this.#openText = undefined;
  }

  #closeStep(step: number): void {
    const draft = this.#drafts.get(step);
    if (!draft) return;
    this.#drafts.delete(step);
    this.#run.feed.closeDraft(step);
    this.#run.append({ type: 'text.closed', step, content: draft.join('') });
  }
}
