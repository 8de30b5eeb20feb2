import type { ActiveRun } from '../runs/active-run.ts';
import type { Reply } from '../runs/entries.ts';
import { type Call, isWaiting, openCalls } from '../runs/state.ts';
import { quote } from '../support/text.ts';
import { toolOf } from '../tools/client-tool.ts';
import { type CallResult, failure, resultOf } from '../tools/result.ts';
import { execute } from './execute.ts';
import { screen } from './screen.ts';
import type { Services } from './services.ts';

/** Runs calls side by side until each has a result or waits for the caller. An answer may start one at any time. */
export async function runTools(run: ActiveRun, services: Services): Promise<void> {
  const running = new Map<Call, Promise<void>>();
  const start = async (call: Call) => {
    try {
      const result = await runCall(run, call, services);
      if (result)
        run.append({
          type: 'call.finished',
          step: call.step,
          result: { ...result, content: services.redact(result.content) },
        });
    } catch (error) {
      run.abandon(error);
    }
    running.delete(call);
  };
  for (;;) {
    const ready =
      run.interrupted || run.leaving
        ? []
        : openCalls(run.state).filter((call) => !isWaiting(call) && !running.has(call));
    for (const call of ready.slice(0, services.limits.maxParallelTools - running.size)) running.set(call, start(call));
    if (running.size === 0) return;
    await Promise.race([...running.values(), run.nextPost()]);
  }
}

export function skipCall(run: ActiveRun, call: Call, code: 'cancelled' | 'not_run', why: string): void {
  // The caller has been told to run a client tool, and may have done so.
  const handedOut = isWaiting(call) && call.wait?.kind === 'client_tool';
  const skipped = handedOut
    ? failure(code, `No result came before ${why}.`, true)
    : failure(code, `The tool was not run: ${why}.`);
  run.append({ type: 'call.finished', step: call.step, result: foregoneResult(call) ?? skipped });
}

/** Nothing comes of a call that has been put to the caller, or that the run was interrupted before. */
async function runCall(run: ActiveRun, call: Call, services: Services): Promise<CallResult | undefined> {
  const foregone = foregoneResult(call);
  if (foregone) return foregone;
  const tool = toolOf(run.state.spec, services.tools, call.name);
  if (!tool) return failure('unknown_tool', `There is no tool named ${quote(call.name)}. Use only the tools on offer.`);

  const verdict = await run.unlessInterrupted(screen(run, call, tool, services));
  if (!verdict || run.interrupted) return undefined;
  if (verdict.type === 'refuse') return verdict.result;
  if (verdict.type === 'wait') {
    run.append({ type: 'call.waiting', step: call.step, wait: verdict.wait, arguments: verdict.arguments });
    return undefined;
  }
  if (verdict.rewritten) run.append({ type: 'call.rewritten', step: call.step, arguments: verdict.rewritten });
  const turn = tool.policy.concurrency && services.tools.turnstile.join(tool.name, tool.policy.concurrency);
  try {
    if (turn) await run.unlessInterrupted(turn.admitted);
    return run.interrupted || run.leaving ? undefined : await execute(run, call, tool, verdict.args);
  } finally {
    if (turn) turn.leave();
  }
}

/** The result that the log already decides. */
function foregoneResult({ started, reply, wait }: Call): CallResult | undefined {
  // Only a crash leaves a call started and not finished.
  if (started && !started.repeatable)
    return failure('outcome_unknown', 'The server was interrupted while this tool ran.', true);
  return reply && resultOfReply(reply, wait?.kind === 'client_tool');
}

function resultOfReply(reply: Reply, onClient: boolean): CallResult | undefined {
  switch (reply.type) {
    case 'approved':
      return undefined;
    case 'denied':
      return failure(
        'denied',
        `The call was denied, and the tool was not run.${reply.reason ? ` The reason: ${reply.reason}` : ''}`,
      );
    case 'result':
      return { ...resultOf(reply.result), code: reply.success ? undefined : 'failed' };
    case 'expired':
      return onClient
        ? failure('timeout', 'The caller gave no result in time.', true)
        : failure('timeout', 'Nobody approved the call in time, so the tool was not run.');
  }
}
