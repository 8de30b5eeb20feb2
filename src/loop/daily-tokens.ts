import { setTimeout as sleep } from 'node:timers/promises';
import type { ActiveRun } from '../runs/active-run.ts';
import type { RunSpec } from '../runs/entries.ts';
import { notice } from './notice.ts';
import type { Services } from './services.ts';

const USUAL_ANSWER_TOKENS = 4096;
const LONGEST_ANSWER_TOKENS = 128_000;
const HELD_RETRY_MS = 250;

export const reservationFor = (spec: RunSpec, promptTokens: number): number =>
  promptTokens + Math.min(spec.maxTokens ?? USUAL_ANSWER_TOKENS, LONGEST_ANSWER_TOKENS);

/** Sets tokens aside for a model call, waiting while other calls hold what is left. Stops the run if none are. */
export async function reserveTokens(run: ActiveRun, promptTokens: number, services: Services): Promise<void> {
  while (!run.interrupted) {
    const answer = await account(run, reservationFor(run.state.spec, promptTokens), services);
    if (answer === 'granted') return;
    if (answer === 'held') await run.unlessInterrupted(sleep(HELD_RETRY_MS));
    else {
      notice(run, 'limit_reached', `Today's ${services.limits.tokensPerDay} tokens are spent.`);
      run.stop({ reason: 'budget' });
    }
  }
}

/** Charges what the run has really used, in place of its reservation. */
export async function settleTokens(run: ActiveRun, services: Services): Promise<void> {
  await account(run, 0, services);
}

function account({ state, claim }: ActiveRun, wanted: number, { quotas, limits }: Services) {
  return quotas.reserve(
    { id: state.id, owner: state.owner, epoch: claim.epoch, used: state.tokensUsed },
    wanted,
    limits.tokensPerDay,
  );
}
