import { guidanceForSummary } from '../hooks/interventions.ts';
import { isOverBudget } from '../loop/decide.ts';
import { fallbackModel, switchTo } from '../loop/fallback.ts';
import { notice } from '../loop/notice.ts';
import { promptSize } from '../loop/prompt.ts';
import type { Services } from '../loop/services.ts';
import type { Model } from '../model/catalog.ts';
import { ProviderError } from '../model/provider.ts';
import { estimateMessage, sum } from '../model/tokens.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import { forCaller } from '../runs/messages.ts';
import { type Plan, planCompaction, replacementFor } from './plan.ts';
import { fitResults, type Room, roomFor } from './room.ts';
import { summarise } from './summarise.ts';

/** Whether to compact before the next model call. At most one try comes between two answers, and one more after an overflow. */
export function isDue(run: ActiveRun, model: Model, { tools }: Services): boolean {
  const { state } = run;
  if (state.spec.onlyCompacts) return true;
  if (state.summaryTried) return false;
  const room = roomFor(state, model);
  const wanted = state.overflowed || (!state.summaryFailed && promptSize(run, model, tools) > room.prompt);
  if (!wanted) return false;
  const { older, question } = planFor(run, room);
  if (state.overflowed || state.compactions.length === 0) return older.length > 0;
  // Where the part that must stay is itself too large, a summary after every iteration would gain nothing.
  const news = older.filter((message) => !message.private?.summaryId && !question.includes(message));
  return sum(news, estimateMessage) > room.tail / 2;
}

/** Whether the prompt would be any smaller, now that the window is known. */
export function mayShrink(run: ActiveRun, model: Model, window: number): boolean {
  const sizeIn = (room: Room) => sum(fitResults(run.history(), room), estimateMessage);
  const room = roomFor(run.state, model, window);
  return planFor(run, room).older.length > 0 || sizeIn(room) < sizeIn(roomFor(run.state, model));
}

/** Replaces the older history, in the model's view alone, with a summary. If that fails the run goes on without. */
export async function compact(run: ActiveRun, model: Model, services: Services): Promise<void> {
  const { state } = run;
  const room = roomFor(state, model);
  const plan = planFor(run, room);
  try {
    if (plan.older.length > 0) await replaceOlder(run, model, plan, room, services);
    if (state.spec.onlyCompacts && !isOverBudget(state)) run.stop({ reason: 'stop' });
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    const next = state.spec.onlyCompacts && fallbackModel(state, services);
    if (next) return switchTo(run, next, true, error.message);
    run.append({ type: 'summary.failed' });
    if (state.spec.onlyCompacts) run.fail({ code: error.code, message: error.message, retryable: error.retryable });
    else notice(run, 'compaction_failed', `The history could not be summarised, and stays as it is. ${error.message}`);
  }
}

async function replaceOlder(run: ActiveRun, model: Model, plan: Plan, room: Room, services: Services): Promise<void> {
  const { state } = run;
  // Outside a conversation the summary goes to the caller, so it must be made without what is hidden.
  const older = state.conversation ? plan.older : plan.older.map(forCaller);
  const guidance = (await run.unlessInterrupted(guidanceForSummary(state, older, services))) ?? '';
  const summary = await summarise(run, model, older, { room, guidance }, services);
  if (summary === undefined) return;
  const replacement = replacementFor(plan, summary, `${state.id}-${state.attempts.length}`);
  run.append({ type: 'history.compacted', replacement, keeps: plan.keeps });
  notice(
    run,
    'compacted',
    `${plan.older.length - plan.question.length} earlier messages were summarised to make room.`,
  );
}

function planFor(run: ActiveRun, room: Room): Plan {
  const { spec } = run.state;
  const history = fitResults(run.history(), room);
  const plan = planCompaction(history, spec.onlyCompacts ? 0 : room.tail);
  // The prompt can be too large while all its messages fit the tail: the provider counts what we only estimate.
  return plan.older.length > 0 ? plan : planCompaction(history, 0);
}
