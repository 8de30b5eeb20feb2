import type { ActiveRun } from '../../live/active-run.ts';
import type { Attempt } from '../../log/entries.ts';
import type { Model } from '../../model/catalog.ts';
import { costOf } from '../../model/price.ts';
import { type ModelOutcome, type ModelRequest, ProviderError } from '../../model/provider.ts';
import { estimatePrompt } from '../../model/tokens.ts';
import { StoreError } from '../../store/database.ts';
import { FileGone } from '../../store/file-store.ts';
import { clock, type Timer } from '../../support/clock.ts';
import { isBacklogged, nextTurn } from '../../support/event-loop.ts';
import { watched } from '../../support/slots.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { AnswerCut, answerLimitOf } from './answer-limit.ts';
import type { AttemptSink } from './attempt-sink.ts';
import { longestAnswer } from './daily-tokens.ts';
import { noteRequest, type Remarks } from './sent.ts';

/** How often within its timeout a stream is looked at. A timer that was reset by every delta would cost more. */
const STALL_CHECKS = 10;

/** Makes a request and the sink for its answer. It is called again rather than kept, so no prompt stays in memory. */
export type Question<Sink extends AttemptSink> = (model: Model) => { request: ModelRequest; sink: Sink } & Remarks;

export type AttemptResult<Sink> = { attempt: Attempt; sink: Sink } & (
  | { outcome: ModelOutcome }
  | { outcome?: undefined; error: unknown }
);

/** The request's files could not be read, though a new look at them may do. */
export const isUnsent = (error: unknown): boolean =>
  error instanceof FileGone || (error instanceof StoreError && error.transient);

/** One try at a model call, ended early by an interrupt, by silence, or by an answer that has no end. */
export async function attemptCall<Sink extends AttemptSink>(
  run: ActiveRun,
  model: Model,
  question: Question<Sink>,
  deps: LoopDependencies,
): Promise<AttemptResult<Sink>> {
  const { stallTimeoutMs } = deps.limits;
  const controller = new AbortController();
  const { sink, answered, sent, storing } = send(run, model, question, controller, deps);
  const watch = watchForStall(sink, stallTimeoutMs, () => {
    const message = `${model.provider.name} sent nothing for ${stallTimeoutMs / 1000} s. Try again, or raise STALL_TIMEOUT_MS.`;
    controller.abort(new ProviderError('provider_unavailable', message));
  });
  const stopListening = run.onInterrupt(() => controller.abort());
  const close = (charged: boolean): Attempt => {
    const attempt = sink.close(model.id, charged ? () => estimatePrompt(question(model).request) : undefined);
    attempt.cost = costOf(model.price, attempt.tokens);
    attempt.sent = sent;
    return attempt;
  };
  try {
    const outcome = await answered;
    // Thousands of answers may end at once.
    if (isBacklogged()) await nextTurn();
    if (controller.signal.reason instanceof AnswerCut) throw controller.signal.reason;
    // Mending moves text between steps, which must not count twice.
    sink.limit(Infinity);
    sink.complete(outcome);
    return { outcome, sink, attempt: close(true) };
  } catch (error) {
    const { aborted, reason } = controller.signal;
    const attempt = close((aborted && !isUnsent(reason)) || sink.size > 0);
    return { error: aborted ? reason : sink.censor(error, model.provider.name), sink, attempt };
  } finally {
    clock.cancel(watch);
    stopListening();
    if (storing) await run.unlessInterrupted(storing);
  }
}

function send<Sink extends AttemptSink>(
  run: ActiveRun,
  model: Model,
  question: Question<Sink>,
  controller: AbortController,
  deps: LoopDependencies,
) {
  const {
    limits: { maxAnswerChars },
    dailyTokens,
  } = deps;
  const { request, sink, ...remarks } = question(model);
  const { sent, storing } = noteRequest(run, model, request, remarks, deps);
  const reserved = dailyTokens && Math.min(dailyTokens.limit, longestAnswer(request, model));
  const limit = answerLimitOf(run.state, { maxAnswerChars, maxTokens: request.maxTokens, dailyTokens: reserved });
  sink.limit(limit.chars, () => controller.signal.aborted || controller.abort(new AnswerCut(model.id, limit)));
  // Otherwise the provider would be blamed for a request that the server itself broke off.
  request.files &&= watched(request.files, (error) => controller.abort(error));
  // Without tools, a request is seldom followed by another.
  if (request.tools.length > 0) request.memo = run.memoFor(model.id);
  return { sink, sent, storing, answered: model.provider.call(request, sink, controller.signal) };
}

function watchForStall(sink: AttemptSink, timeoutMs: number, onStall: () => void): Timer {
  let size = 0;
  let quietChecks = 0;
  return clock.every(timeoutMs / STALL_CHECKS, () => {
    quietChecks = sink.size === size ? quietChecks + 1 : 0;
    size = sink.size;
    if (quietChecks === STALL_CHECKS) onStall();
  });
}
