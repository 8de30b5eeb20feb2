import type { Span, SpanOf } from '../protocol/admin.ts';
import type { RunStatus, Step } from '../protocol/events.ts';
import { findShownCall, hasOpenCalls } from './calls.ts';
import type { Attempt, Logged, Wait } from './entries.ts';
import { apply } from './fold.ts';
import type { RunState } from './state.ts';
import { usageOf } from './views.ts';

type CallStep = Extract<Step, { type: 'tool_call' }>;

const iso = (time: number) => new Date(time).toISOString();

const NOTICE_TYPES: Record<string, Extract<Span, { content: string }>['type']> = {
  retry: 'retry',
  fallback: 'fallback',
  compacted: 'compaction',
  compaction_failed: 'compaction',
  handed_off: 'handoff',
  recovered: 'recovery',
};

/** By the entry that logs its attempt. A held answer is `withheld` until it has passed. */
const CALL_STATUSES: Partial<Record<Logged['type'], SpanOf<'model_call'>['status']>> = {
  'model.finished': 'done',
  'summary.attempted': 'done',
  'answer.held': 'withheld',
  'model.discarded': 'discarded',
  'model.stopped': 'stopped',
  'run.recovered': 'lost',
};

/** Folds a log into the state, and gives what the run did when. `status` is the run's after the last entry. */
export function timelineOf(state: RunState, entries: Logged[], status: RunStatus): Span[] {
  const timeline = new Timeline(state);
  for (const entry of entries) timeline.add(entry);
  return timeline.finish(status);
}

class Timeline {
  readonly #state: RunState;
  readonly #spans: Span[] = [];
  /** By the id of its step, a call's latest stretch of work. A tool that asks a question has several. */
  readonly #work = new Map<string, SpanOf<'tool_call' | 'child'>>();
  readonly #waits = new Map<string, { wait: Wait; span: SpanOf<'wait'> }>();
  #lastCall: SpanOf<'model_call'> | undefined;
  /** Of the answer that is being written. */
  #answerSteps: string[] = [];
  /** When the run last did anything that comes before a model call. */
  #readyAt: number;
  #lastAt: number;
  #summaryStart: string | undefined;
  #backoff: Span | undefined;
  #pause: Span | undefined;

  constructor(state: RunState) {
    this.#state = state;
    this.#readyAt = this.#lastAt = state.createdAt;
  }

  add(entry: Logged): void {
    const state = this.#state;
    const before = { steps: state.steps.length, changes: state.changes.length, attempts: state.attempts.length };
    apply(state, entry);
    end(this.#pause, entry.at);
    for (const step of state.steps.slice(before.steps)) this.#noteStep(step, entry);
    for (const change of state.changes.slice(before.changes))
      if (change !== 'ending' && change.type === 'tool_call') this.#noteWait(change, entry.at);
    const attempt = state.attempts[before.attempts];
    if (attempt) this.#noteAttempt(attempt, before.attempts, entry);
    this.#noteEntry(entry);
    this.#lastAt = entry.at;
    if (this.#answerSteps.length === 0 && !(entry.type === 'inbox.read' && entry.item.type === 'steer'))
      this.#readyAt = entry.at;
  }

  finish(status: RunStatus): Span[] {
    const { createdAt, ended, attempts, model } = this.#state;
    if (status === 'queued' || ended?.missedTurn)
      this.#open({ type: 'wait', kind: 'queue', started_at: iso(createdAt) });
    if (status === 'running' && needsModel(this.#state)) {
      end(this.#backoff, this.#readyAt);
      const call = { n: attempts.length, model, purpose: 'answer', status: 'running' } as const;
      this.#openCall({ type: 'model_call', ...call, started_at: iso(this.#readyAt), step_ids: this.#answerSteps });
    }
    if (ended) for (const span of this.#spans) end(span, ended.at);
    return this.#spans.toSorted((a, b) => Date.parse(a.started_at) - Date.parse(b.started_at));
  }

  #open<Kind extends Span>(span: Kind): Kind {
    this.#spans.push(span);
    return span;
  }

  /** A model call is logged after its hosted tools, and must come before them. */
  #openCall(call: SpanOf<'model_call'>): SpanOf<'model_call'> {
    const [hosted] = this.#answerSteps.flatMap((id) => this.#work.get(id) ?? []);
    if (!hosted) return this.#open(call);
    if (hosted.started_at < call.started_at) call.started_at = hosted.started_at;
    this.#spans.splice(this.#spans.indexOf(hosted), 0, call);
    return call;
  }

  #noteStep(step: Step, { type, at }: Logged): void {
    if (step.type === 'notice' || step.type === 'user' || type === 'answer.denied') this.#noteWords(step, at);
    else if (step.type === 'tool_result') this.#noteResult(step, at);
    else if (type === 'hosted.opened') this.#beginWork(step.index, at, { type: 'tool_call', hosted: true });
    if (/^(text|call|hosted)\.opened$|^hosted\.finished$/.test(type)) this.#answerSteps.push(step.id);
  }

  #noteWords(step: Step, at: number): void {
    const content = 'content' in step ? step.content : '';
    const type = step.type === 'user' ? 'user' : (step.type === 'notice' && NOTICE_TYPES[step.code]) || 'notice';
    const started_at = (type === 'compaction' && this.#summaryStart) || iso(at);
    if (type === 'compaction') this.#summaryStart = undefined;
    const span = this.#open({ type, content, step_id: step.id, started_at });
    if (type !== 'retry') end(span, at);
    else {
      end(this.#backoff, at);
      this.#backoff = span;
    }
  }

  #noteResult(result: Extract<Step, { type: 'tool_result' }>, at: number): void {
    // A descendant's call is on that run's timeline. Here it is only a wait.
    if (result.run_id) return;
    const { name, id_ref: step_id } = result;
    const span = this.#work.get(step_id) ?? this.#open({ type: 'tool_call', name, step_id, started_at: iso(at) });
    Object.assign(span, { result_step_id: result.id, success: result.success });
    end(span, at);
  }

  #beginWork(
    index: number,
    at: number,
    kind: { type: 'tool_call'; hosted?: true } | { type: 'child'; run_id: string },
  ) {
    const { id, name } = this.#state.steps[index] as CallStep;
    end(this.#work.get(id), at);
    this.#work.set(id, this.#open({ ...kind, name, step_id: id, started_at: iso(at) }));
  }

  #noteWait(step: CallStep, at: number): void {
    const call = findShownCall(this.#state, step.index);
    const wait = step.status === 'waiting' ? call?.wait : undefined;
    const open = this.#waits.get(step.id);
    if (open?.wait === wait) return;
    if (open) {
      // What a descendant was told directly is not reported upwards.
      const reply = call?.via && call.reply?.type === 'withdrawn' ? undefined : call?.reply?.type;
      Object.assign(open.span, { reply, answered_by: open.wait.kind === 'callback' ? undefined : step.answered_by });
      end(open.span, at);
      this.#waits.delete(step.id);
    }
    if (!wait) return;
    const { id: step_id, name } = step;
    const about = { kind: wait.kind, role: wait.role, run_id: call?.via?.origin.runId };
    this.#waits.set(step_id, {
      wait,
      span: this.#open({ type: 'wait', ...about, name, step_id, started_at: iso(at) }),
    });
  }

  #noteAttempt(attempt: Omit<Attempt, 'open'>, n: number, { type, at }: Logged): void {
    const { model, error, durationMs, firstTokenMs, requestId, sent } = attempt;
    const [startedAt, endedAt] = type === 'run.recovered' ? [this.#readyAt, this.#lastAt] : [at - durationMs, at];
    const purpose = type === 'summary.attempted' || sent?.summary ? 'summary' : 'answer';
    const isCutShort = type === 'summary.attempted' && this.#state.stopping;
    // The duration is rounded, and comes from another clock than the entries' times.
    const shown = (time: number) => iso(Math.max(time, this.#latestStart()));
    end(this.#backoff, startedAt);
    const call = this.#openCall({
      type: 'model_call',
      n,
      model,
      purpose,
      status: error ? 'failed' : isCutShort ? 'stopped' : (CALL_STATUSES[type] ?? 'done'),
      error,
      started_at: shown(startedAt),
      first_token_at: firstTokenMs === undefined ? undefined : shown(startedAt + firstTokenMs),
      ended_at: iso(endedAt),
      usage: type === 'run.recovered' ? undefined : usageOf([attempt]),
      request_id: requestId,
      step_ids: this.#answerSteps,
    });
    this.#lastCall = call;
    this.#summaryStart = purpose === 'summary' ? (this.#summaryStart ?? call.started_at) : undefined;
    this.#answerSteps = [];
  }

  /** Of what must have come before the model call that has just ended. */
  #latestStart(): number {
    const earlier = this.#spans.findLast((span) => span.type !== 'notice' && !('hosted' in span));
    return earlier ? Date.parse(earlier.started_at) : this.#state.createdAt;
  }

  #noteEntry(entry: Logged): void {
    const { at } = entry;
    switch (entry.type) {
      case 'call.started':
        this.#beginWork(entry.step, at, { type: 'tool_call' });
        break;
      case 'call.delegated':
        this.#beginWork(entry.step, at, { type: 'child', run_id: entry.runId });
        break;
      case 'call.suspended':
      case 'call.deferred':
        end(this.#work.get(this.#state.steps[entry.step]?.id ?? ''), at);
        break;
      case 'answer.passed':
        if (this.#lastCall) Object.assign(this.#lastCall, { status: 'done', step_ids: this.#answerSteps });
        this.#answerSteps = [];
        break;
      case 'run.recovered':
      case 'run.given_up':
        // Nothing is known of a tool after the last that its process logged.
        for (const span of this.#work.values()) if (span.type === 'tool_call') end(span, this.#lastAt);
        break;
      case 'run.paused':
        if (this.#waits.size === 0) this.#pause = this.#open({ type: 'wait', kind: 'step', started_at: iso(at) });
        break;
    }
  }
}

/** A span ends once, and never before it began. */
function end(span: Span | undefined, at: number): void {
  if (span) span.ended_at ??= iso(Math.max(at, Date.parse(span.started_at)));
}

/** A call is logged only once it has ended, so one that is under way is known by there being nothing else to do. */
function needsModel(state: RunState): boolean {
  if (state.answer.steps.length > 0) return true;
  if (state.stopping || state.paused || state.waitsForChildren || state.awaitsResume || hasOpenCalls(state))
    return false;
  const last = state.iterations.at(-1);
  return !last || last.calls.length > 0 || last.finish === 'pause' || state.owesAnswer;
}
