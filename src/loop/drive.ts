import type { ActiveRun } from '../runs/active-run.ts';
import { RunLost } from '../runs/journal.ts';
import { openCalls } from '../runs/state.ts';
import { StoreError } from '../store/database.ts';
import { unreachable } from '../support/errors.ts';
import { callModel } from './call-model.ts';
import { settleTokens } from './daily-tokens.ts';
import { type Action, decide } from './decide.ts';
import { notice } from './notice.ts';
import { checkOutput } from './output.ts';
import { runTools, skipCall } from './run-tools.ts';
import type { Services } from './services.ts';

/** Without a limit, one run that brings its process down would bring down every node in turn. */
const MAX_RECOVERIES = 5;

/** The loop: ask what comes next, do it, append what happened, ask again. */
export async function drive(run: ActiveRun, services: Services): Promise<void> {
  if (run.claim.recovered) await recover(run);
  if (run.state.conversation) await run.loadHistory();
  // Before its first claim, a run can be reached only through its conversation.
  if (run.claim.epoch > 1 || run.state.conversation) await run.readInbox();
  const deadline = startClock(run, services);
  try {
    for (let settled = false; !settled; ) settled = await advance(run, services);
  } finally {
    clearTimeout(deadline);
  }
}

async function advance(run: ActiveRun, services: Services): Promise<boolean> {
  run.throwIfLost();
  if (run.leaving) {
    await run.commit();
    throw new RunLost();
  }
  try {
    return await perform(decide(run.state), run, services);
  } catch (error) {
    if (error instanceof RunLost || error instanceof StoreError || run.state.stopping) throw error;
    services.logger.error({ err: error, run_id: run.state.id }, 'run hit a bug');
    run.fail({
      code: 'internal',
      message: "The server hit a fault of its own. The operator's log has the details.",
      retryable: false,
    });
    return false;
  }
}

/** True when the driver's work is over. */
async function perform(action: Action, run: ActiveRun, services: Services): Promise<boolean> {
  switch (action.type) {
    case 'call_model':
      await callModel(run, services);
      if (services.limits.tokensPerDay) await settleTokens(run, services);
      return false;
    case 'run_tools':
      await runTools(run, services);
      return false;
    case 'skip_calls':
      for (const call of action.calls) skipCall(run, call, action.code, action.why);
      return false;
    case 'check_output':
      await checkOutput(run, action.schema);
      return false;
    case 'join_messages':
      run.append({ type: 'messages.joined' });
      return false;
    case 'pause': {
      const deadlines = openCalls(run.state).flatMap(({ wait }) => wait?.expiresAt ?? []);
      const expiresAt = deadlines.length > 0 ? Math.min(...deadlines) : Date.now() + services.limits.waitTimeoutMs;
      return run.settle({ type: 'run.paused', expiresAt });
    }
    case 'end':
      return run.settle({ type: 'run.ended', outcome: action.outcome });
    default:
      return unreachable(action);
  }
}

async function recover(run: ActiveRun): Promise<void> {
  run.append({ type: 'run.recovered' });
  notice(run, 'recovered', 'The run was interrupted, and has been picked up again.');
  if (run.state.recoveries > MAX_RECOVERIES) {
    const message = `The run was interrupted ${MAX_RECOVERIES + 1} times without getting any further, and was given up.`;
    run.fail({ code: 'internal', message, retryable: false });
  }
  // The count must be stored before the next try has a chance to crash.
  await run.commit();
}

/** The clock stands still while a run is queued, paused or without a driver. */
function startClock(run: ActiveRun, { limits }: Services): NodeJS.Timeout | undefined {
  const { spec, activeMs } = run.state;
  const limit = Math.min(spec.timeoutMs ?? Infinity, limits.runTimeoutMs || Infinity);
  if (limit === Infinity) return undefined;
  const message = `The run did not finish within ${limit} ms.`;
  return setTimeout(() => run.fail({ code: 'timeout', message, retryable: false }), Math.max(0, limit - activeMs));
}
