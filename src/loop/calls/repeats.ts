import { fingerprintOf } from '../../log/call-keys.ts';
import type { Call, Iteration, RunState } from '../../log/state.ts';
import type { CallResult } from '../../tools/result.ts';

/** A second try is often sensible. */
const TELL_FROM = 3;

/** In how many iterations this call has had this result since it last had another, if that is worth telling. */
export function repeatsOf({ iterations }: RunState, call: Call, result: CallResult): number | undefined {
  if (iterations.length < TELL_FROM) return undefined;
  const fingerprint = fingerprintOf(call);
  let times = 1;
  for (const iteration of iterations.slice(0, -1).reverse()) {
    const earlier = resultsOf(iteration).get(fingerprint);
    if (earlier === undefined) continue;
    if (earlier === 'several' || !areSame(earlier, result)) break;
    times++;
  }
  return times >= TELL_FROM ? times : undefined;
}

type Results = Map<string, CallResult | 'several'>;

/** Without this, every call would go through all the earlier ones again. */
const indexes = new WeakMap<Iteration, Results>();

/** What each distinct call of a finished iteration has got, by its fingerprint. */
function resultsOf(iteration: Iteration): Results {
  const known = indexes.get(iteration);
  if (known) return known;
  const results: Results = new Map();
  for (const call of iteration.calls) {
    const fingerprint = fingerprintOf(call);
    const first = results.get(fingerprint) ?? call.result;
    const agrees = first && first !== 'several' && call.result && areSame(first, call.result);
    results.set(fingerprint, agrees ? first : 'several');
  }
  indexes.set(iteration, results);
  return results;
}

const areSame = (one: CallResult, other: CallResult) =>
  !one.attachments &&
  one.code === other.code &&
  one.content === other.content &&
  one.images?.join() === other.images?.join();
