import type { ActiveRun } from '../../live/active-run.ts';
import type { RunSpec } from '../../log/entries.ts';
import type { Spender } from '../../store/usage-store.ts';
import { sleep } from '../../support/timers.ts';
import type { DailyTokens } from '../dependencies.ts';

const USUAL_ANSWER_TOKENS = 4096;
const LONGEST_ANSWER_TOKENS = 128_000;
const HELD_RETRY_MS = 250;

export const reservationFor = (spec: RunSpec, promptTokens: number): number =>
  promptTokens + Math.min(spec.maxTokens ?? USUAL_ANSWER_TOKENS, LONGEST_ANSWER_TOKENS);

/** Sets tokens aside for a model call, waiting while other calls hold what is left. Stops the run if none are. */
export async function reserveTokens(run: ActiveRun, promptTokens: number, daily: DailyTokens): Promise<void> {
  while (!run.interrupted) {
    const reservation = await daily.reserve(spenderOf(run), reservationFor(run.state.spec, promptTokens));
    if (reservation === 'granted') return;
    if (reservation === 'held') await run.unlessInterrupted(sleep(HELD_RETRY_MS));
    else {
      run.notice('limit_reached', `Today's ${daily.limit} tokens are spent.`);
      run.stop({ reason: 'budget' });
    }
  }
}

/** Charges what the run has really used, in place of its reservation. */
export async function chargeTokens(run: ActiveRun, daily: DailyTokens): Promise<void> {
  await daily.reserve(spenderOf(run), 0);
}

function spenderOf({ state, claim }: ActiveRun): Spender {
  return { id: state.id, owner: state.owner, epoch: claim.epoch, used: state.tokensUsed };
}
