import { StepstreamError } from './errors.ts';

const FIRST_WAIT_MS = 250;
const MAX_WAIT_MS = 8000;
const GIVE_UP_AFTER_MS = 300_000;

const isUnavailable = ({ code, status = 0 }: StepstreamError) =>
  code === 'connection_lost' || (status >= 502 && status <= 504);

/** Tries until it works, is refused for good, or has failed for too long. `progressed` starts the count afresh. */
export async function retryWhileUnavailable<T>(
  attempt: (progressed: () => void) => Promise<T>,
  giveUpAfterMs = GIVE_UP_AFTER_MS,
  onRetry?: () => void,
): Promise<T> {
  let waited = 0;
  let lastGood = Date.now();
  for (;;) {
    try {
      return await attempt(() => {
        waited = 0;
        lastGood = Date.now();
      });
    } catch (error) {
      const isTimeUp = waited > 0 && Date.now() - lastGood >= giveUpAfterMs;
      if (!(error instanceof StepstreamError && isUnavailable(error)) || isTimeUp) throw error;
    }
    onRetry?.();
    // Jitter, so that the clients of a node that died do not all come back together.
    const wait = Math.min(FIRST_WAIT_MS + waited, MAX_WAIT_MS) * (0.5 + Math.random() / 2);
    await new Promise((resolve) => setTimeout(resolve, wait));
    waited += wait;
  }
}
