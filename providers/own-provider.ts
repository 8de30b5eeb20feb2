import {
  type ModelOutcome,
  type ModelSink,
  type Provider,
  ProviderError,
  type TokenCounts,
} from '../src/model/provider.ts';
import { untilAborted } from '../src/support/timers.ts';
import type { OwnProvider } from './settings.ts';
import { withFilesInMemory } from './shared/attachments.ts';
import { asCount } from './shared/loose-json.ts';

const FINISHES: unknown[] = ['stop', 'length', 'refusal', 'pause'];

/** The operator's provider, held to the contract that the loop relies on. */
export function ownProvider(name: string, own: OwnProvider, warn: (message: string, cause: unknown) => void): Provider {
  return {
    name,
    get models() {
      return own.models ?? [];
    },
    maxTools: own.maxTools,
    contextWindow: own.contextWindow?.bind(own),
    cachesToolChoice: own.cachesToolChoice?.bind(own),
    async discover() {
      try {
        await own.discover?.();
      } catch (error) {
        warn(`Provider ${name} did not list its models.`, error);
      }
    },
    async call({ memo: _, ...request }, sink, signal) {
      let isOver = false;
      try {
        const answer = (async () =>
          own.call(
            request.files ? await withFilesInMemory(request) : request,
            gated(sink, () => isOver || signal.aborted),
            signal,
          ))();
        const outcome: Partial<ModelOutcome> | undefined = await untilAborted(answer, signal);
        if (!FINISHES.includes(outcome?.finish)) throw new TypeError('call must resolve to { finish }');
        return outcome as ModelOutcome;
      } catch (error) {
        if (signal.aborted || error instanceof ProviderError) throw error;
        warn(`Provider ${name} threw.`, error);
        throw new ProviderError(
          'provider_unavailable',
          `Provider ${name} failed. The operator's log has the details.`,
          { retryable: false },
        );
      } finally {
        isOver = true;
      }
    },
  };
}

/** Whatever the sink were told after the call's end would be written into a run that has moved on. */
function gated(sink: ModelSink, isClosed: () => boolean): ModelSink {
  const gate =
    <Args extends unknown[], Result>(method: (...args: Args) => Result, instead: Result) =>
    (...args: Args) =>
      isClosed() ? instead : method.apply(sink, args);
  return {
    thinking: gate(sink.thinking, undefined),
    text: gate(sink.text, undefined),
    openCall: gate(sink.openCall, -1),
    callArguments: gate(sink.callArguments, undefined),
    openHostedCall: gate(sink.openHostedCall, -1),
    hostedResult: gate(sink.hostedResult, undefined),
    cite: gate(sink.cite, undefined),
    usage: gate((counts, final) => sink.usage(wholeCounts(counts), final), undefined),
    requestId: gate(sink.requestId, undefined),
    settingIgnored: gate(sink.settingIgnored, undefined),
    alive: gate(sink.alive, undefined),
  };
}

/** An estimate such as `text.length / 4` is no count that a database's column takes. */
function wholeCounts({
  prompt,
  completion,
  cached,
  cacheWrites,
  longCacheWrites,
  reasoning,
  cost,
}: TokenCounts): TokenCounts {
  const whole = (count?: number) => asCount(Math.round(count ?? Number.NaN));
  return {
    prompt: whole(prompt) ?? 0,
    completion: whole(completion) ?? 0,
    cached: whole(cached),
    cacheWrites: whole(cacheWrites),
    longCacheWrites: whole(longCacheWrites),
    reasoning: whole(reasoning),
    cost: Number.isFinite(cost) && Number(cost) >= 0 ? cost : undefined,
  };
}
