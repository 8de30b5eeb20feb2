import type { Logger } from 'pino';
import type { Progress } from '../../protocol/events.ts';
import { forLog, messageOf } from '../../support/errors.ts';
import type { Redact } from '../../support/redact.ts';
import { Trace } from '../../support/stray-errors.ts';
import { Deferral } from '../../tools/deferral.ts';
import { type Question, type QuestionAnswer, Suspension } from '../../tools/question.ts';
import { failure, type RawResult, resultOf } from '../../tools/result.ts';
import { type AbortCode, type CallContext, OutcomeUnknown, type Tool } from '../../tools/tool.ts';

/** The server's own tools catch their errors, and spare it the cost of tracing. */
const NO_TRACE: Pick<Trace, 'run' | 'close'> = { run: (work) => work(), close() {} };

export type CallFacts = Omit<CallContext, 'signal' | 'progress' | 'ask' | 'callbackToken' | 'defer'> & {
  makeToken(): string;
};

type End = RawResult | Suspension | Deferral;

/** A question from a tool that is still at work. */
export interface OpenQuestion {
  question: Question;
  settle(answer: QuestionAnswer): void;
}

/** A tool's code at work. It knows nothing of its run, so it can wait in memory while the run is paused. */
export class Execution {
  onProgress: ((report: string | Progress) => void) | undefined;
  onTokenRead: (() => void) | undefined;
  readonly #controller = new AbortController();
  readonly #tool: Tool;
  readonly #redact: Redact;
  /** They are put to the caller one at a time. */
  readonly #questions = new Set<OpenQuestion>();
  #trace = NO_TRACE;
  #end: End | undefined;
  #deferral: Deferral | undefined;
  #onChange: (() => void) | undefined;

  constructor(tool: Tool, redact: Redact) {
    this.#tool = tool;
    this.#redact = redact;
  }

  /** With `isReviewed`, what the tool says may yet be withheld, and so is kept out of the log. */
  start(
    args: unknown,
    { makeToken, ...facts }: CallFacts,
    { logger, isReviewed }: { logger: Logger; isReviewed: boolean },
  ): void {
    const controller = this.#controller;
    const given: Omit<CallContext, 'callbackToken'> = {
      get signal() {
        return controller.signal;
      },
      ...facts,
      progress: (report) => this.onProgress?.(report),
      ask: (question, withdrawn) => this.#ask(question, withdrawn),
      defer: (options) => {
        this.#deferral = new Deferral(options);
      },
    };
    const readToken = () => {
      this.onTokenRead?.();
      return makeToken();
    };
    // Not enumerable: a tool that copies or prints its context has not asked for a callback.
    const context = Object.defineProperty(given, 'callbackToken', { get: readToken }) as CallContext;
    const log = this.#tool.isOperatorCode ? logger.child({ run_id: facts.runId, tool: this.#tool.name }) : undefined;
    if (log)
      this.#trace = new Trace(log, (error) =>
        this.stop('failed', `The tool crashed (${this.#redact(messageOf(error))}).`),
      );
    const onThrow = (error: unknown) =>
      log?.warn({ err: forLog(error, isReviewed && messageOf(error)) }, 'tool failed');
    this.#trace.run(() => this.#invoke(args, context, onThrow)).then((end) => this.#finish(end));
  }

  /** Resolves when the tool has ended, or has a question. */
  next(): Promise<End | OpenQuestion> {
    return new Promise((resolve) =>
      this.watch(() => {
        const news = this.#end ?? this.#questions.values().next().value;
        if (news) resolve(news);
      }),
    );
  }

  /** Calls the listener now and at every change, in place of the one before. */
  watch(listener: (() => void) | undefined): void {
    this.#onChange = listener;
    listener?.();
  }

  isAsking(question: OpenQuestion): boolean {
    return this.#questions.has(question);
  }

  /** Ends it now, whether or not the tool heeds its signal. */
  stop(
    code: 'timeout' | 'cancelled' | 'failed',
    why: string,
    told: AbortCode = code === 'timeout' ? code : 'cancelled',
  ): void {
    if (this.#end) return;
    this.#finish(failure(code, why, !this.#tool.policy.repeatable));
    const reason = new DOMException(why, code === 'timeout' ? 'TimeoutError' : 'AbortError');
    Object.defineProperty(reason, 'code', { value: told });
    this.#trace.run(() => this.#controller.abort(reason));
  }

  async #invoke(args: unknown, context: CallContext, onThrow: (error: unknown) => void): Promise<End> {
    try {
      const value = await this.#tool.execute(args, context);
      return value === undefined && this.#deferral ? this.#deferral : resultOf(value, this.#redact);
    } catch (error) {
      if (error instanceof Suspension) return error;
      // A tool that has been told to stop is expected to throw.
      if (!this.#end) onThrow(error);
      const unknown = error instanceof OutcomeUnknown && !this.#tool.policy.repeatable;
      return failure(unknown ? 'outcome_unknown' : 'failed', this.#redact(messageOf(error)), unknown);
    }
  }

  #finish(end: End): void {
    if (this.#end) return;
    this.#end = end;
    this.#trace.close();
    for (const question of this.#questions) question.settle({ action: 'cancel' });
    this.#onChange?.();
  }

  #ask(question: Question, withdrawn?: AbortSignal): Promise<QuestionAnswer> {
    if (this.#end || withdrawn?.aborted) return Promise.resolve({ action: 'cancel' });
    return new Promise((resolve) => {
      const settle = (answer: QuestionAnswer) => {
        this.#questions.delete(open);
        resolve(answer);
        this.#onChange?.();
      };
      const open = { question, settle };
      withdrawn?.addEventListener('abort', () => settle({ action: 'cancel' }));
      this.#questions.add(open);
      this.#onChange?.();
    });
  }
}
