import type { ActiveRun } from '../live/active-run.ts';
import { RunLost } from '../live/journal.ts';
import { StoreError } from '../store/database.ts';
import { clock } from '../support/clock.ts';
import { unreachable } from '../support/errors.ts';
import type { Action, Facts } from './action.ts';
import { keepToBudgets } from './calls/delegate.ts';
import { runTools, skipCall } from './calls/run-tools.ts';
import { compact } from './compaction/compact.ts';
import { pauseExpiry, startTimeout, wakeTime } from './deadlines.ts';
import { decide } from './decide.ts';
import type { LoopDependencies } from './dependencies.ts';
import { changeAgent, confirmAgent, tryHandoff } from './handoff.ts';
import { callModel, type ModelFailure } from './model/call-model.ts';
import { checkOutput } from './model/check-output.ts';
import { chargeTokens } from './model/daily-tokens.ts';
import { directCall } from './model/direct-call.ts';
import { applyRules } from './rules.ts';
import { takeUpSignIns, toolsOfRun } from './sign-ins.ts';

const DROPPED = { older: 'the earlier attachments', media: 'any image or PDF', all: 'any attachment' };

/** The loop: ask what comes next, do it, append what happened, ask again. */
export async function drive(run: ActiveRun, shared: LoopDependencies): Promise<void> {
  if (run.claim.after) await recover(run);
  // Before its first claim, a run can be reached only through its conversation.
  if (run.claim.epoch > 1 || run.state.conversation) await run.readInbox();
  while (!run.settled) await driveAgent(run, shared);
}

/** Until the run settles, or changes or confirms its agent, on which its history, tools, hooks and time limit all depend. */
async function driveAgent(run: ActiveRun, shared: LoopDependencies): Promise<void> {
  const { provisional } = run.state;
  const { agent } = run.state.spec;
  if (run.state.conversation) await run.loadHistory();
  const deps = run.state.spec.signIns ? { ...shared, tools: await toolsOfRun(run.state, shared.tools) } : shared;
  applyRules(run, deps);
  const { models, tools, health, hooks } = deps;
  const isDirected = hooks.has('beforeModelCall', run.state.spec.agent);
  const facts: Facts = { earlier: run.earlier, models, tools, health, isDirected, crashes: run.claim.crashes };
  const timeout = startTimeout(run, deps);
  try {
    while (!run.settled && run.state.spec.agent === agent && run.state.provisional === provisional) {
      await advance(run, facts, deps);
      deps.heldCalls.releaseEnded(run.state);
    }
  } finally {
    if (!run.settled) deps.heldCalls.releaseRun(run.state.id);
    clock.cancel(timeout);
    run.dropPrompt();
  }
}

async function advance(run: ActiveRun, facts: Facts, deps: LoopDependencies): Promise<void> {
  run.throwIfLost();
  if (run.leaving) {
    await run.commit();
    throw new RunLost();
  }
  try {
    // What only the store knows goes into the log first, since `decide` reads nothing else.
    if (run.state.spec.signIns && !run.interrupted) await takeUpSignIns(run, deps);
    if (run.state.parent && !run.interrupted) await keepToBudgets(run, deps);
    const action = decide(run.state, facts);
    const failure = await perform(action, run, deps);
    // Asked at once, so that a failed call is logged together with what is done about it.
    if (failure) await perform(decide(run.state, facts, failure), run, deps);
    if (action.type === 'call_model' || action.type === 'compact') await chargeTokens(run, deps);
  } catch (error) {
    if (error instanceof RunLost || error instanceof StoreError || run.state.stopping) throw error;
    deps.logger.error({ err: error, run_id: run.state.id }, 'run hit a bug');
    run.fail({
      code: 'internal',
      message: "The server hit a fault of its own. The operator's log has the details.",
      retryable: false,
    });
  }
}

async function perform(action: Action, run: ActiveRun, deps: LoopDependencies): Promise<ModelFailure | undefined> {
  switch (action.type) {
    case 'direct_call':
      await directCall(run, deps);
      break;
    case 'call_model':
      return callModel(run, action.model, deps);
    case 'compact':
      return compact(run, action.model, action.plan, deps);
    case 'switch_model':
      if (action.attempt) run.append({ type: 'model.discarded', attempt: action.attempt });
      run.append({ type: 'model.switched', model: action.model.id, failed: action.failed });
      run.notice('fallback', `Going on with ${action.model.id}. ${action.why}`);
      break;
    case 'shrink_prompt':
      run.append({ type: 'model.discarded', attempt: action.attempt });
      run.append({ type: 'context.overflowed', window: action.window });
      break;
    case 'drop_media':
      run.append({ type: 'model.discarded', attempt: action.attempt });
      run.append({ type: 'media.dropped', scope: action.scope });
      run.notice('retry', `Trying again without ${DROPPED[action.scope]}: ${action.why}`);
      break;
    case 'drop_unanswered':
      run.append({ type: 'model.discarded', attempt: action.attempt });
      run.append({ type: 'unanswered.dropped' });
      run.notice('retry', `Trying again without the earlier messages that got no answer: ${action.why}`);
      break;
    case 'skip_summary':
      run.append({ type: 'summary.failed' });
      run.notice('compaction_failed', `The history could not be summarised, and stays as it is. ${action.why}`);
      break;
    case 'run_tools':
      await runTools(run, deps);
      break;
    case 'skip_calls':
      for (const call of action.calls) await skipCall(run, call, action, deps);
      break;
    case 'try_handoff':
      await tryHandoff(run, action.call, action.agent, deps);
      break;
    case 'change_agent':
      await changeAgent(run, action.agent, deps);
      break;
    case 'confirm_agent':
      await confirmAgent(run, deps);
      break;
    case 'check_output':
      await checkOutput(run, action.schema);
      break;
    case 'join_messages':
      run.append({ type: 'messages.joined' });
      break;
    case 'fail':
      if (action.attempt) run.append({ type: 'model.stopped', attempt: action.attempt });
      run.fail(action.failure);
      break;
    case 'pause':
      await run.settle({ type: 'run.paused', expiresAt: pauseExpiry(run.state, deps) });
      break;
    case 'wait_for_children':
      await run.settle({ type: 'run.waiting', wakeAt: wakeTime(run.state, deps) });
      break;
    case 'end':
      await run.settle({ type: 'run.ended', outcome: action.outcome, missedTurn: await run.missedTurn() });
      break;
    default:
      unreachable(action);
  }
  return undefined;
}

async function recover(run: ActiveRun): Promise<void> {
  run.append({ type: 'run.recovered', handedOver: run.claim.after === 'hand-over' || undefined });
  run.notice('recovered', 'The run was interrupted, and has been picked up again.');
  // No model is paid for an answer while the store cannot be written.
  await run.commit();
}
