import { integersAsStrings, tryParseExact } from '../support/exact-json.ts';
import { hashOf } from '../support/json.ts';
import type { InternalMessage, KeyTrace } from './entries.ts';
import type { Call, RunState } from './state.ts';

export const keyOf = (state: RunState, call: Call): string => call.started?.inheritedKey ?? `${state.id}-${call.step}`;

/** The same for calls that ask for the same thing. */
export function fingerprintOf({ name, revised, arguments: written }: Call): string {
  const json = revised ?? written;
  const args = /\S/.test(json) ? tryParseExact(json) : {};
  return hashOf([name, args === undefined ? json : integersAsStrings(args ?? {})]);
}

/** Most calls leave none: only one in doubt, and one that may have settled a doubt. */
export function traceOf(state: RunState, call: Call): KeyTrace | undefined {
  const { result, started } = call;
  if (!result?.mayHaveRun && !started?.inheritedKey) return undefined;
  return { key: keyOf(state, call), fingerprint: fingerprintOf(call), unsure: result?.code !== undefined };
}

/** The key of an earlier call that this one repeats, if that call may have run. */
export function inheritedKey(state: RunState, history: InternalMessage[], call: Call): string | undefined {
  const undone = state.undone.flatMap(({ calls }) => calls).map((made) => traceOf(state, made));
  const traces = [...undone, ...history.map((message) => message.private?.trace)].filter(
    (trace) => trace !== undefined,
  );
  if (traces.length === 0) return undefined;
  const fingerprint = fingerprintOf(call);
  const last = traces.findLast((trace) => trace.fingerprint === fingerprint);
  return last?.unsure ? last.key : undefined;
}
