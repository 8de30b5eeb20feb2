import { fingerprintOf } from '../../log/call-keys.ts';
import type { Call, RunState } from '../../log/state.ts';
import type { CallResult } from '../../tools/result.ts';

/** A second try is often sensible. */
const TELL_FROM = 3;

/** In how many iterations this call has had this result since it last had another, if that is worth telling. */
export function repeatsOf({ iterations }: RunState, call: Call, result: CallResult): number | undefined {
  const earlier = iterations.slice(0, -1).map(({ calls }) => calls.filter(({ name }) => name === call.name));
  const gotTheSame = (made: Call) => made.result !== undefined && areSame(made.result, result);
  // Most calls end here, before any arguments are hashed.
  if (earlier.filter((calls) => calls.some(gotTheSame)).length < TELL_FROM - 1) return undefined;
  const fingerprint = fingerprintOf(call);
  let times = 1;
  for (const calls of earlier.reverse()) {
    const same = calls.filter((made) => finishedFingerprint(made) === fingerprint);
    if (!same.every(gotTheSame)) break;
    if (same.length > 0) times++;
  }
  return times >= TELL_FROM ? times : undefined;
}

/** Without this, a model that is stuck would have all its earlier calls hashed again in every iteration. */
const fingerprints = new WeakMap<Call, string>();

function finishedFingerprint(call: Call): string {
  const fingerprint = fingerprints.get(call) ?? fingerprintOf(call);
  fingerprints.set(call, fingerprint);
  return fingerprint;
}

const areSame = (one: CallResult, other: CallResult) =>
  one.code === other.code && one.content === other.content && one.images?.join() === other.images?.join();
