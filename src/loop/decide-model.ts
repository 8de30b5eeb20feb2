import type { InternalMessage } from '../log/entries.ts';
import { suspectsIn } from '../log/filtered.ts';
import { historyOf, type RunState } from '../log/state.ts';
import type { Model } from '../model/catalog.ts';
import { estimateMessage, sum } from '../model/tokens.ts';
import { attachmentsOf } from '../protocol/messages.ts';
import type { Action, Facts } from './action.ts';
import { budgetFor, type ContextBudget, fitToBudget } from './compaction/budget.ts';
import { type Plan, planCompaction } from './compaction/plan.ts';
import { nextDrop } from './files/refused.ts';
import type { ModelFailure } from './model/call-model.ts';
import { promptSize } from './model/prompt.ts';

// The part of `decide` that chooses a model, makes room for its prompt, and answers its failures.

/** Where an overflow does not name the window, it is taken to be this much of the prompt that did not fit. */
const GUESSED_WINDOW_SHARE = 0.7;
const SMALLEST_GUESSED_WINDOW = 2000;

/** The run needs a model: to answer, or to summarise first. */
export function decideModelCall(state: RunState, facts: Facts): Action {
  // A model that a hook chose for one call is given back also where that hook has since been removed.
  if ((facts.isDirected || state.usualModel) && !state.direction && state.kind === 'chat')
    return { type: 'direct_call' };
  const model = bestOf([state.model, ...alternatives(state)], state, facts);
  if (!model) {
    const message = `The provider of ${state.model} is no longer configured.`;
    return { type: 'fail', failure: { code: 'provider_rejected', message, retryable: false } };
  }
  if (model.id !== state.model)
    return { type: 'switch_model', model, failed: false, why: `${state.model} is not available just now.` };
  if (state.kind === 'compaction') {
    const plan = planCompaction(historyOf(state, facts.earlier), budgetFor(state, model), 0);
    return plan.older.length > 0 ? { type: 'compact', model, plan } : { type: 'end', outcome: { reason: 'stop' } };
  }
  const plan = dueCompaction(state, model, facts);
  return plan ? { type: 'compact', model, plan } : { type: 'call_model', model };
}

/** A smaller prompt, another model, or else the end of the run. */
export function decideAfterFailure(state: RunState, facts: Facts, { model, error, attempt }: ModelFailure): Action {
  const { code, message: why, retryable, retryAfterMs } = error;
  if (!attempt && state.kind === 'chat') return { type: 'skip_summary', why };
  const filtered = error.about === 'content' || undefined;
  if (attempt && filtered && suspectsIn(state.input).length > 0) return { type: 'drop_unanswered', why, attempt };
  const history = historyOf(state, facts.earlier);
  const mayShrink = code === 'context_overflow' && !state.spec.keepsWhole;
  const window = attempt && mayShrink && smallerWindow(state, facts, model, error.contextWindow);
  if (attempt && window) return { type: 'shrink_prompt', window, attempt };
  const mayBeAttachments = attempt && (code === 'provider_rejected' || mayShrink);
  const scope = mayBeAttachments ? nextDrop(history, state) : undefined;
  // Another model may take the newest attachments, which the question is likely to be about.
  const next = scope === 'older' ? undefined : bestOf(alternatives(state), state, facts);
  if (next) return { type: 'switch_model', model: next, failed: true, why, attempt };
  if (attempt && scope) return { type: 'drop_media', scope, why, attempt };
  return {
    type: 'fail',
    failure: {
      code,
      message: why,
      retryable,
      retryAfterMs,
      requestId: attempt?.requestId,
      filtered: attempt && filtered,
    },
    attempt,
  };
}

/** The window to go by after an overflow, if that would make the prompt smaller. */
function smallerWindow(state: RunState, facts: Facts, model: Model, named: number | undefined): number | undefined {
  const history = historyOf(state, facts.earlier);
  const guess = guessWindow(promptSize(state, model, facts));
  const before = budgetFor(state, model);
  if (!state.fit.overflowed) {
    const window = named ?? guess;
    return wouldShrink(history, before, budgetFor(state, model, window)) ? window : undefined;
  }
  // A table of numbers has twice the tokens that its size suggests, so a file is cut again until it fits.
  const { files } = budgetFor(state, model, guess);
  const cutsFile = history.some((message) => sum(attachmentsOf(message), ({ stored }) => stored?.tokens ?? 0) > files);
  return cutsFile && files < before.files ? guess : undefined;
}

function alternatives({ spec, model, failedModels }: RunState): string[] {
  return spec.fallbackModels
    ? [spec.model, ...spec.fallbackModels].filter((id) => id !== model && !failedModels.includes(id))
    : [];
}

function bestOf(ids: string[], { spec }: RunState, { models, health }: Facts): Model | undefined {
  const configured = ids.flatMap((id) => models.find(id, spec.agent) ?? []);
  return configured.find(({ provider }) => !health.isResting(provider.name)) ?? configured[0];
}

/** At most one summary is tried between two answers, and one more after an overflow. */
function dueCompaction(state: RunState, model: Model, facts: Facts): Plan | undefined {
  const { overflowed, summaryTried, summaryFailed } = state.fit;
  if (summaryTried || state.spec.keepsWhole) return undefined;
  const budget = budgetFor(state, model);
  const isWanted = overflowed || (!summaryFailed && promptSize(state, model, facts) > budget.prompt);
  if (!isWanted) return undefined;
  const plan = planCompaction(historyOf(state, facts.earlier), budget);
  if (overflowed || state.compactions.length === 0) return plan.older.length > 0 ? plan : undefined;
  // Where the part that must stay is itself too large, a summary after every iteration would gain nothing.
  const news = plan.older.filter((message) => !message.private?.summaryId && !plan.question.includes(message));
  return sum(news, estimateMessage) > budget.tail / 2 ? plan : undefined;
}

const guessWindow = (promptTokens: number) =>
  Math.max(SMALLEST_GUESSED_WINDOW, Math.floor(promptTokens * GUESSED_WINDOW_SHARE));

function wouldShrink(history: InternalMessage[], before: ContextBudget, after: ContextBudget): boolean {
  const sizeIn = (budget: ContextBudget) => sum(fitToBudget(history, budget), estimateMessage);
  return planCompaction(history, after).older.length > 0 || sizeIn(after) < sizeIn(before);
}
