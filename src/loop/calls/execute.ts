import { readWhole } from '../../files/text.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import { inheritedKey, keyOf } from '../../log/call-keys.ts';
import { isHeld } from '../../log/calls.ts';
import type { Call } from '../../log/state.ts';
import type { Progress } from '../../protocol/events.ts';
import { clock, type Timer } from '../../support/clock.ts';
import type { Redact } from '../../support/redact.ts';
import { untraced } from '../../support/stray-errors.ts';
import { head } from '../../support/text.ts';
import { Deferral } from '../../tools/deferral.ts';
import { failure, type RawResult } from '../../tools/result.ts';
import { type AbortCode, DEFAULT_TOOL_TIMEOUT_MS, type Tool } from '../../tools/tool.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { defer, resultOfCallback } from './deferral.ts';
import { type CallFacts, Execution } from './execution.ts';
import { answerOf, suspend } from './suspend.ts';

const PROGRESS_INTERVAL_MS = 100;
const MAX_PROGRESS_CHARS = 1000;

/** Runs one checked call, or goes on with it after an answer, until it has a result or waits. */
export async function execute(
  run: ActiveRun,
  call: Call,
  tool: Tool,
  args: unknown,
  deps: LoopDependencies,
): Promise<RawResult | undefined> {
  const { state } = run;
  const { step, suspension } = call;
  const { repeatable = false, timeoutMs = DEFAULT_TOOL_TIMEOUT_MS } = tool.policy;
  const isLost = () => suspension?.isHeld && !repeatable && !deps.heldCalls.has(state.id, step);
  const wasHeld = isHeld(call);
  const inherited = call.started ? call.started.inheritedKey : inheritedKey(state, run.earlier, call);
  // Log first: after a crash, this entry is all that tells us the tool may have had its effect.
  run.append({ type: 'call.started', step, repeatable, inheritedKey: inherited });
  await run.commit({ durable: !repeatable });
  if (isLost())
    return failure('outcome_unknown', 'The server was interrupted while this tool waited for an answer.', true);
  if (run.interrupted)
    return failure(
      'cancelled',
      `The tool ${suspension ? 'did not finish' : 'was not run'}: the run was stopped.`,
      wasHeld && !repeatable,
    );

  const held = deps.heldCalls.take(state.id, step);
  const execution = held?.execution ?? new Execution(tool, deps.redact);
  const progress = progressReporter(run, call, deps.redact);
  const startedAt = clock.monotonic();
  const timer = clock.after(timeoutMs, () =>
    execution.stop('timeout', `The tool did not finish within ${timeoutMs} ms.`),
  );
  const stopListening = run.onInterrupt(() =>
    execution.stop('cancelled', 'The run was stopped while this tool ran.', abortCodeOf(run)),
  );
  execution.onProgress = progress.report;
  // After a crash, this entry is all that tells us to expect a callback.
  execution.onTokenRead = () => call.callback ?? untraced(() => run.append({ type: 'call.addressed', step }));
  if (held && suspension) held.asked.settle(answerOf(suspension));
  else
    execution.start(args, factsOf(run, call, deps), {
      logger: deps.logger,
      isReviewed: deps.hooks.has('afterToolCall', state.spec.agent),
    });
  const next = await execution.next();
  execution.onProgress = execution.onTokenRead = undefined;
  clock.cancel(timer);
  stopListening();
  progress.close();
  const durationMs = (suspension?.durationMs ?? 0) + Math.round(clock.monotonic() - startedAt);
  const finished = (result?: RawResult) => result && { ...result, maxChars: tool.policy.maxResultChars, durationMs };
  if (next instanceof Deferral) return finished(defer(run, call, deps, { timeoutMs: next.timeoutMs, durationMs }));
  if ('question' in next) return finished(await suspend(run, call, execution, next, durationMs, deps));
  if (!next.code || !call.callback || run.interrupted) return finished(next);
  // A callback shows that the tool's request got through, whatever became of the response. It may not have been read yet.
  await run.readInbox();
  return finished(resultOfCallback(call) ?? next);
}

/** A run that is interrupted and not stopping has been left to another process. */
function abortCodeOf({ state: { stopping } }: ActiveRun): AbortCode {
  if (!stopping) return 'handed_over';
  return 'failure' in stopping && stopping.failure.code === 'timeout' ? 'timeout' : 'cancelled';
}

function factsOf({ state, files }: ActiveRun, call: Call, { callbackTokens }: LoopDependencies): CallFacts {
  const { suspension, step } = call;
  const { id: runId, owner } = state;
  return {
    runId,
    makeToken: () => callbackTokens.of({ runId, step }),
    conversationId: state.conversation?.id ?? state.parent?.conversationId,
    metadata: state.metadata && structuredClone(state.metadata),
    files: { read: (id) => untraced(() => readWhole(files, owner, id)) },
    owner,
    claims: state.claims,
    agent: state.spec.agent,
    context: state.spec.context ?? {},
    idempotencyKey: keyOf(state, call),
    ...(suspension && !suspension.isHeld && { resumed: { answer: answerOf(suspension), state: suspension.state } }),
  };
}

/** Every report would be a write, so of those that come close together only the last is logged. */
function progressReporter(run: ActiveRun, call: Call, redact: Redact) {
  let unsent: Progress | undefined;
  let timer: Timer | undefined;
  let closed = false;
  const send = () => {
    timer = unsent && !closed ? clock.after(PROGRESS_INTERVAL_MS, send) : undefined;
    if (unsent) run.append({ type: 'call.progressed', step: call.step, progress: unsent });
    unsent = undefined;
  };
  return {
    report(report: string | Progress) {
      if (closed || call.hidden) return;
      const { message, progress, total }: Progress = typeof report === 'string' ? { message: report } : report;
      const finite = (value?: number) => (Number.isFinite(value) ? value : undefined);
      unsent = {
        message: message && head(redact(String(message)), MAX_PROGRESS_CHARS),
        progress: finite(progress),
        total: finite(total),
      };
      if (!timer) untraced(send);
    },
    close() {
      closed = true;
      clock.cancel(timer);
      send();
    },
  };
}
