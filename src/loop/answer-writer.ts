import { unusedId } from '../model/history.ts';
import type { ModelSink, TokenCounts } from '../model/provider.ts';
import { estimateText, sum } from '../model/tokens.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import type { Attempt } from '../runs/entries.ts';
import { streamedText } from '../runs/steps.ts';
import { noticeOnce } from './notice.ts';
import type { Prompt } from './prompt.ts';

/**
 * Turns one attempt's deltas into steps. This is the token path: a delta is pushed onto its step's draft,
 * and only the opening and closing of steps reach the log.
 */
export class AnswerWriter implements ModelSink {
  /** How many real events have come. The stall timer watches it. */
  events = 0;
  private readonly run: ActiveRun;
  private readonly naming: Pick<Prompt, 'aliases' | 'usedCallIds'>;
  private readonly startedAt = performance.now();
  private openText: { kind: 'thinking' | 'text'; step: number; draft: string[] } | undefined;
  private counts: TokenCounts | undefined;
  private countsAreFinal = false;
  private providerRequestId: string | undefined;

  constructor(run: ActiveRun, { aliases, usedCallIds }: Prompt) {
    this.run = run;
    this.naming = { aliases, usedCallIds };
  }

  thinking(delta: string): void {
    this.write('thinking', delta);
  }

  text(delta: string): void {
    this.write('text', delta);
  }

  // Calls stay open until the answer ends, because providers may interleave their fragments.
  openCall(id: string, name: string): number {
    this.closeText();
    const { aliases, usedCallIds } = this.naming;
    const step = this.run.state.steps.length;
    this.run.append({ type: 'call.opened', id: unusedId(id, usedCallIds), name: aliases.originalOf(name) });
    this.run.feed.drafts.set(step, []);
    this.events++;
    return step;
  }

  callArguments(call: number, delta: string): void {
    if (!delta) return;
    this.run.feed.drafts.get(call)?.push(delta);
    this.events++;
    this.run.feed.wake();
  }

  usage(counts: TokenCounts, final: boolean): void {
    this.counts = counts;
    this.countsAreFinal = final;
  }

  requestId(id: string): void {
    this.providerRequestId = id;
  }

  settingIgnored(setting: string, reason: string): void {
    noticeOnce(this.run, 'setting_ignored', reason.includes(setting) ? reason : `${setting}: ${reason}`);
  }

  alive(): void {
    this.events++;
  }

  /** What to log of the attempt. `estimatePrompt` is absent where the provider turned it away, and so charged nothing. */
  close(model: string, estimatePrompt?: () => number): Attempt {
    const { feed } = this.run;
    const durationMs = Math.round(performance.now() - this.startedAt);
    const open = [...feed.drafts].map(([step, draft]) => ({ step, content: draft.join('') }));
    const cost = this.cost(estimatePrompt);
    feed.drafts.clear();
    return { model, ...cost, requestId: this.providerRequestId, durationMs, open };
  }

  private cost(estimatePrompt?: () => number): Pick<Attempt, 'tokens' | 'estimated'> {
    const { counts } = this;
    if (counts && this.countsAreFinal) return { tokens: counts };
    if (!estimatePrompt) return { tokens: { prompt: 0, completion: 0 } };
    const steps = this.run.feed.steps().filter(({ index }) => this.run.state.answer.steps.includes(index));
    const completion = Math.max(
      counts?.completion ?? 0,
      sum(steps, (step) => estimateText(streamedText(step))),
    );
    return { tokens: { ...counts, prompt: counts?.prompt || estimatePrompt(), completion }, estimated: true };
  }

  private write(kind: 'thinking' | 'text', delta: string): void {
    if (!delta) return;
    const open = this.openText?.kind === kind ? this.openText : this.startText(kind);
    open.draft.push(delta);
    this.events++;
    this.run.feed.wake();
  }

  private startText(kind: 'thinking' | 'text') {
    this.closeText();
    this.openText = { kind, step: this.run.state.steps.length, draft: [] };
    this.run.append({ type: 'text.opened', kind });
    this.run.feed.drafts.set(this.openText.step, this.openText.draft);
    return this.openText;
  }

  private closeText(): void {
    if (!this.openText) return;
    const { step, draft } = this.openText;
    this.openText = undefined;
    this.run.feed.drafts.delete(step);
    this.run.append({ type: 'text.closed', step, content: draft.join('') });
  }
}
