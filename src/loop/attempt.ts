import type { Model } from '../model/catalog.ts';
import { type ModelOutcome, ProviderError } from '../model/provider.ts';
import { estimatePrompt } from '../model/tokens.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import type { Attempt } from '../runs/entries.ts';
import { AnswerWriter } from './answer-writer.ts';
import type { Prompt } from './prompt.ts';

/** How often within its timeout a stream is looked at. A timer that was reset by every delta would cost more. */
const STALL_CHECKS = 10;

export type AttemptResult = { attempt: Attempt } & (
  | { outcome: ModelOutcome }
  | { outcome?: undefined; error: unknown }
);

/** One try at a model call, ended early by an interrupt or by silence. */
export async function attemptCall(
  run: ActiveRun,
  model: Model,
  prompt: () => Prompt,
  stallTimeoutMs: number,
): Promise<AttemptResult> {
  const controller = new AbortController();
  const { writer, answered } = send(run, model, prompt(), controller.signal);
  const watch = watchForStall(writer, stallTimeoutMs, () => {
    const message = `${model.provider.name} sent nothing for ${stallTimeoutMs / 1000} s. Try again, or raise STALL_TIMEOUT_MS.`;
    controller.abort(new ProviderError('provider_unavailable', message));
  });
  const stopListening = run.onInterrupt(() => controller.abort());
  const estimate = () => estimatePrompt(prompt().request);
  try {
    return { outcome: await answered, attempt: writer.close(model.id, estimate) };
  } catch (error) {
    const { aborted, reason } = controller.signal;
    const charged = aborted || writer.events > 0;
    return { error: aborted ? reason : error, attempt: writer.close(model.id, charged ? estimate : undefined) };
  } finally {
    clearInterval(watch);
    stopListening();
  }
}

/** Apart from `attemptCall`, so that the prompt is not kept in memory while the answer streams. */
function send(run: ActiveRun, model: Model, prompt: Prompt, signal: AbortSignal) {
  const writer = new AnswerWriter(run, prompt);
  return { writer, answered: model.provider.call(prompt.request, writer, signal) };
}

function watchForStall(writer: AnswerWriter, timeoutMs: number, onStall: () => void): NodeJS.Timeout {
  let events = 0;
  let quietChecks = 0;
  return setInterval(() => {
    quietChecks = writer.events === events ? quietChecks + 1 : 0;
    events = writer.events;
    if (quietChecks === STALL_CHECKS) onStall();
  }, timeoutMs / STALL_CHECKS);
}
