import type { ActiveRun } from '../../live/active-run.ts';
import type { Model } from '../../model/catalog.ts';
import type { ModelRequest } from '../../model/provider.ts';
import { estimatePrompt } from '../../model/tokens.ts';
import type { Spender } from '../../store/usage-store.ts';
import { clock } from '../../support/clock.ts';
import { sleep } from '../../support/timers.ts';
import type { DailyTokens, LoopDependencies } from '../dependencies.ts';

/** The most that a model is taken to write unasked. A cap of ours would cut answers short, and some vendors refuse one. */
const LONGEST_ANSWER_TOKENS = 128_000;
/** Beyond any model, and small enough that sums stay exact. */
const LARGEST_WINDOW_TOKENS = 100_000_000;
/** Under a small limit, reserving for the longest answer would make an owner's second chat wait for the first. */
const CALLS_AT_ONCE = 3;
const USUAL_ANSWER_TOKENS = 4096;
const HELD_RETRY_MS = 250;
const NOTICE_AFTER_MS = 1000;

/** The most that a request's answer can cost. */
export const longestAnswer = ({ maxTokens }: ModelRequest, { contextWindow }: Model): number =>
  Math.min(maxTokens ?? LONGEST_ANSWER_TOKENS, contextWindow ?? LARGEST_WINDOW_TOKENS);

/** What a request can cost. Reserving for a usual answer would let many calls at once overshoot the limit together. */
export function reservationFor(request: ModelRequest, model: Model, { limit }: DailyTokens): number {
  const share = request.maxTokens ?? Math.max(USUAL_ANSWER_TOKENS, Math.ceil(limit / CALLS_AT_ONCE));
  return estimatePrompt(request) + Math.min(longestAnswer(request, model), share);
}

/** Sets tokens aside for a model call, waiting while other calls hold what is left. Stops the run if none are. */
export async function reserveTokens(run: ActiveRun, wanted: number, daily: DailyTokens): Promise<void> {
  const isHeld = async () => {
    if (run.interrupted) return false;
    const reservation = await daily.reserve(spenderOf(run), wanted);
    if (reservation === 'spent') {
      run.notice('limit_reached', `Today's ${daily.limit} tokens are spent.`);
      run.stop({ reason: 'budget' });
    }
    return reservation === 'held';
  };
  // Asking also gives up what the run had reserved, which those ahead of it in the line may be waiting for.
  if (!(await isHeld())) return;

  const turn = daily.waiting.acquire(run.state.owner);
  const timer = clock.after(NOTICE_AFTER_MS, () =>
    run.notice('waiting', "Waiting for your other runs, which may need what is left of today's tokens."),
  );
  try {
    await run.unlessInterrupted(turn.granted);
    while (await isHeld()) await run.unlessInterrupted(sleep(HELD_RETRY_MS));
  } finally {
    clock.cancel(timer);
    turn.release();
  }
}

/** Charges what the run has really used, in place of its reservation. */
export async function chargeTokens(run: ActiveRun, { dailyTokens, usage }: LoopDependencies): Promise<void> {
  // An ancestor's budget goes by what its descendants have been charged.
  if (dailyTokens || run.state.parent?.budgets.length) await usage.reserve(spenderOf(run), 0, () => 'granted');
}

function spenderOf({ state, claim }: ActiveRun): Spender {
  return { id: state.id, owner: state.owner, epoch: claim.epoch, used: state.tokensUsed };
}
