import type { ActiveRun } from '../../live/active-run.ts';
import { unusedId } from '../../model/history.ts';
import { streamedText } from '../../protocol/stream.ts';
import { AttemptSink } from './attempt-sink.ts';
import type { Prompt } from './prompt.ts';

/**
 * Turns one attempt's deltas into steps. This is the token path: a delta is pushed onto its step's draft,
 * and only the opening and closing of steps reach the log.
 */
export class AnswerWriter extends AttemptSink {
  readonly #run: ActiveRun;
  readonly #naming: Omit<Prompt, 'request'>;
  /** The text of every open step. Readers get the same arrays through the feed, except a hidden call's. */
  readonly #drafts = new Map<number, string[]>();
  #openText: { kind: 'thinking' | 'text'; step: number; draft: string[] } | undefined;

  constructor(run: ActiveRun, { request, ...naming }: Prompt) {
    super();
    this.#run = run;
    this.#naming = naming;
  }

  thinking(delta: string): void {
    this.#write('thinking', delta);
  }

  text(delta: string): void {
    this.#write('text', delta);
  }

  // Calls stay open until the answer ends, because providers may interleave their fragments.
  openCall(id: string, alias: string): number {
    this.#closeText();
    const { aliases, usedCallIds, isHidden } = this.#naming;
    const name = aliases.originalOf(alias);
    const hidden = isHidden(name) || undefined;
    const step = this.#run.state.steps.length;
    this.#run.append({ type: 'call.opened', id: unusedId(id, usedCallIds), name, hidden });
    this.#startDraft(step, hidden);
    this.events++;
    return step;
  }

  callArguments(call: number, delta: string): void {
    if (!delta) return;
    this.#drafts.get(call)?.push(delta);
    this.events++;
    this.#run.feed.wake();
  }

  settingIgnored(setting: string, reason: string): void {
    this.#run.noticeOnce('setting_ignored', reason.includes(setting) ? reason : `${setting}: ${reason}`);
  }

  protected finish() {
    const { feed, state } = this.#run;
    const open = [...this.#drafts].map(([step, draft]) => ({ step, content: draft.join('') }));
    const closed = state.answer.steps.flatMap((index) => state.steps[index] ?? []).map(streamedText);
    for (const { step } of open) feed.closeDraft(step);
    return { open, written: [...closed, ...open.map(({ content }) => content)] };
  }

  #write(kind: 'thinking' | 'text', delta: string): void {
    if (!delta) return;
    const open = this.#openText?.kind === kind ? this.#openText : this.#startText(kind);
    open.draft.push(delta);
    this.events++;
    this.#run.feed.wake();
  }

  #startText(kind: 'thinking' | 'text') {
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
    const { step, draft } = this.#openText;
    this.#openText = undefined;
    this.#drafts.delete(step);
    this.#run.feed.closeDraft(step);
    this.#run.append({ type: 'text.closed', step, content: draft.join('') });
  }
}
