import type { ElicitRequest, ElicitResult } from '@modelcontextprotocol/client';
import { clock } from '../../src/support/clock.ts';
import { newId } from '../../src/support/ids.ts';
import { sleep } from '../../src/support/timers.ts';
import type { CallContext } from '../../src/tools/tool.ts';
import { CALL_TAG } from './incoming.ts';
import { questionOf } from './questions.ts';

/** How long a call that may be about to ask keeps new calls off its connection. */
const FLOOR_MS = 500;
/** How long a server may still be at work on a call that was cancelled. */
const AFTERLIFE_MS = 10_000;

export const UNTIED_NOTE =
  '[The MCP server had a question for the user, and did not say which of several calls it was for, so nobody was asked. If this call failed for lack of an answer, make it again.]';

/** By a tool's name: whether it asks questions without saying for which call. */
export type Habits = Map<string, 'quiet' | 'suspected' | 'asks'>;

export interface OpenCall {
  readonly tag: string;
  readonly name: string;
  readonly context: CallContext;
  /** A question that may have been this call's was turned down. */
  missedQuestion?: true;
  giveUpFloor?(): void;
}

/**
 * The calls under way on a connection of the 2025 era, where a question is a request from the server. It names no call.
 * So it belongs to the call whose response it came in, or to the only call that there is, or else to nobody.
 */
export class OpenCalls {
  readonly habits: Habits;
  readonly #calls = new Map<string, OpenCall>();
  #floor: { holder: OpenCall; free: Promise<void> } | undefined;
  #cancelledAt = -Infinity;

  constructor(habits: Habits = new Map()) {
    this.habits = habits;
  }

  /** What a call waits for before it starts. Few tools ask, so the mere chance does not hold up a run's parallel calls. */
  floorFor({ runId }: CallContext): Promise<void> | undefined {
    if (!this.#floor) return undefined;
    const { holder, free } = this.#floor;
    return holder.context.runId === runId && !this.habits.has(holder.name) ? undefined : free;
  }

  /** Whether a call of this tool is likely to ask, and could not be told from the others here. */
  needsOwnConnection(name: string): boolean {
    return (this.habits.get(name) ?? 'quiet') !== 'quiet' && (this.#calls.size > 0 || this.#mayHaveStray);
  }

  open(name: string, context: CallContext): OpenCall {
    const call = { tag: newId(), name, context };
    this.#calls.set(call.tag, call);
    this.#giveFloorTo(call);
    return call;
  }

  close(call: OpenCall): void {
    this.#calls.delete(call.tag);
    call.giveUpFloor?.();
    if (call.context.signal.aborted) this.#cancelledAt = clock.monotonic();
    else if (!call.missedQuestion && this.habits.get(call.name) !== 'asks') this.habits.set(call.name, 'quiet');
  }

  async ask({ params }: ElicitRequest, withdrawn: AbortSignal): Promise<ElicitResult> {
    const tag = params._meta?.[CALL_TAG];
    const call = typeof tag === 'string' ? this.#calls.get(tag) : this.#onlyCall();
    if (!call) return { action: 'cancel' };
    call.giveUpFloor?.();
    const answer = await call.context.ask(questionOf(params), withdrawn);
    if (this.#calls.has(call.tag)) this.#giveFloorTo(call);
    return answer as ElicitResult;
  }

  get #mayHaveStray(): boolean {
    return clock.monotonic() - this.#cancelledAt < AFTERLIFE_MS;
  }

  #onlyCall(): OpenCall | undefined {
    const calls = [...this.#calls.values()];
    const [only] = calls;
    if (only && calls.length === 1 && !this.#mayHaveStray) {
      this.habits.set(only.name, 'asks');
      return only;
    }
    for (const call of calls) {
      call.missedQuestion = true;
      if (this.habits.get(call.name) !== 'asks') this.habits.set(call.name, 'suspected');
    }
    return undefined;
  }

  #giveFloorTo(call: OpenCall): void {
    if (this.habits.get(call.name) === 'quiet' || this.#calls.size > 1) return;
    const free = new Promise<void>((resolve) => {
      call.giveUpFloor = resolve;
      void sleep(FLOOR_MS, { ref: false }).then(resolve);
    }).then(() => {
      if (this.#floor?.free === free) this.#floor = undefined;
    });
    this.#floor = { holder: call, free };
  }
}
