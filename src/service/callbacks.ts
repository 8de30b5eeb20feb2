import { findCall, isDeferred } from '../log/calls.ts';
import type { RunState } from '../log/state.ts';
import type { Callback, CallbackReceipt } from '../protocol/callbacks.ts';
import { Refusal } from '../protocol/refusal.ts';
import { callbackPosting } from '../store/inbox-store.ts';
import { messageOf } from '../support/errors.ts';
import type { Redact } from '../support/redact.ts';
import type { CallAddress, CallbackTokens } from '../tools/callback-tokens.ts';
import { refuseRounded } from '../tools/long-integers.ts';
import { MAX_STORED_CHARS } from '../tools/result.ts';
import { isOverdue } from './answers.ts';
import type { Dependencies } from './dependencies.ts';

/** Results that come from outside, for calls whose tools have deferred or are about to. */
export class Callbacks {
  readonly #deps: Dependencies;
  readonly #tokens: CallbackTokens;
  readonly #redact: Redact;

  constructor(deps: Dependencies, tokens: CallbackTokens, redact: Redact) {
    this.#deps = deps;
    this.#tokens = tokens;
    this.#redact = redact;
  }

  addressOf(token: unknown): CallAddress {
    const address = typeof token === 'string' && this.#tokens.read(token.trim());
    if (address) return address;
    throw new Refusal('not_found', "No call has this token. Give a tool's context.callbackToken, whole.");
  }

  async answer(token: unknown, { result, success }: Callback): Promise<CallbackReceipt> {
    const { store, feeds } = this.#deps;
    const { runId, step } = this.addressOf(token);
    const text = this.#redact(resultAsText(result));
    const posting = callbackPosting(step, { type: 'result', result: text, success: success ?? true });
    return feeds.use(runId, async (feed) => {
      const isOpen = takesCallback(feed.state, step);
      const repeated = await store.inbox.has(runId, posting);
      if (!isOpen && !repeated)
        throw new Refusal(
          'already_answered',
          'The call no longer waits: it has ended or expired, or the run was stopped.',
        );
      // The inbox refuses a second callback that is unlike the first.
      await feeds.post(feed, [posting]);
      // Its sender will not send it again.
      await store.runs.sync();
      return { run_id: runId, repeated };
    });
  }
}

function takesCallback({ iterations, stopping }: RunState, step: number): boolean {
  const call = findCall(iterations.at(-1), step);
  return call !== undefined && !call.result && !stopping && !(isDeferred(call) && isOverdue(call));
}

function resultAsText(result: unknown): string {
  const text = typeof result === 'string' ? result : JSON.stringify(result);
  if (text.length > MAX_STORED_CHARS)
    throw new Refusal('body_too_large', `result has ${text.length} characters, and may have ${MAX_STORED_CHARS}.`);
  try {
    refuseRounded(result, 'result');
  } catch (error) {
    throw new Refusal('invalid_request', messageOf(error), { field: 'result' });
  }
  return text;
}
