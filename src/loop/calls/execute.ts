import type { ActiveRun } from '../../live/active-run.ts';
import { inheritedKey, keyOf } from '../../log/call-keys.ts';
import type { Call } from '../../log/state.ts';
import type { Progress } from '../../protocol/events.ts';
import { clock, type Timer } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import type { Redact } from '../../support/redact.ts';
import { Trace, untraced } from '../../support/stray-errors.ts';
import { head } from '../../support/text.ts';
import { type CallResult, failure, resultOf } from '../../tools/result.ts';
import { DEFAULT_TOOL_TIMEOUT_MS, OutcomeUnknown, type Tool, type ToolContext } from '../../tools/tool.ts';
import type { LoopDependencies } from '../dependencies.ts';

const PROGRESS_INTERVAL_MS = 100;
const MAX_PROGRESS_CHARS = 1000;

/** The server's own tools catch their errors, and spare it the cost of tracing. */
const NO_TRACE: Pick<Trace, 'run' | 'close'> = { run: (work) => work(), close() {} };

/** Runs one checked call. It ends on time whether or not the tool heeds its signal. */
export async function execute(
  run: ActiveRun,
  call: Call,
  tool: Tool,
  args: unknown,
  { redact, logger }: LoopDependencies,
): Promise<CallResult> {
  const { repeatable = false, timeoutMs = DEFAULT_TOOL_TIMEOUT_MS } = tool.policy;
  const inherited = call.started ? call.started.inheritedKey : inheritedKey(run.state, run.earlier, call);
  // Log first: after a crash, this entry is all that tells us the tool may have had its effect.
  run.append({ type: 'call.started', step: call.step, repeatable, inheritedKey: inherited });
  await run.commit({ durable: !repeatable });
  if (run.interrupted) return failure('cancelled', 'The tool was not run: the run was stopped.');

  const controller = new AbortController();
  const progress = progressReporter(run, call, redact);
  const context: ToolContext = {
    get signal() {
      return controller.signal;
    },
    owner: run.state.owner,
    claims: run.state.claims,
    agent: run.state.spec.agent,
    context: run.state.spec.context ?? {},
    idempotencyKey: keyOf(run.state, call),
    progress: progress.report,
  };
  const startedAt = clock.monotonic();
  let resolve = (_: CallResult) => {};
  const ended = new Promise<CallResult>((settle) => {
    resolve = settle;
  });
  const stop = (code: 'timeout' | 'cancelled' | 'failed', why: string) => {
    resolve(failure(code, why, !repeatable));
    trace.run(() => controller.abort(new DOMException(why, code === 'timeout' ? 'TimeoutError' : 'AbortError')));
  };
  const trace = tool.isOperatorCode
    ? new Trace(logger.child({ run_id: run.state.id, tool: tool.name }), (error) =>
        stop('failed', `The tool crashed (${redact(messageOf(error))}).`),
      )
    : NO_TRACE;
  const timer = clock.after(timeoutMs, () => stop('timeout', `The tool did not finish within ${timeoutMs} ms.`));
  const stopListening = run.onInterrupt(() => stop('cancelled', 'The run was stopped while this tool ran.'));
  trace.run(() => invoke(tool, args, context, redact)).then(resolve);
  const result = await ended;
  trace.close();
  clock.cancel(timer);
  stopListening();
  progress.close();
  return { ...result, maxChars: tool.policy.maxResultChars, durationMs: Math.round(clock.monotonic() - startedAt) };
}

async function invoke(tool: Tool, args: unknown, context: ToolContext, redact: Redact): Promise<CallResult> {
  try {
    return resultOf(await tool.execute(args, context), redact);
  } catch (error) {
    const unknown = error instanceof OutcomeUnknown && !tool.policy.repeatable;
    return failure(unknown ? 'outcome_unknown' : 'failed', redact(messageOf(error)), unknown);
  }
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
