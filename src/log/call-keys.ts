import { integersAsStrings, tryParseExact } from '../support/exact-json.ts';
import { hashOf } from '../support/json.ts';
import type { InternalMessage, KeyTrace } from './entries.ts';
import { type Answer, type Call, type RunState, wholeHistory } from './state.ts';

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

/** The last trace of each kind of call. They stay the same for all the calls of an iteration. */
const lastTraces = new WeakMap<Answer, Map<string, KeyTrace>>();

/** The key of an earlier call that this one repeats, if that call may have run. */
export function inheritedKey(state: RunState, earlier: InternalMessage[], call: Call): string | undefined {
  const iteration = state.iterations.at(-1) ?? state.answer;
  const traces = lastTraces.get(iteration) ?? tracesIn(state, earlier);
  lastTraces.set(iteration, traces);
  const last = traces.size > 0 ? traces.get(fingerprintOf(call)) : undefined;
  return last?.unsure ? last.key : undefined;
}

function tracesIn(state: RunState, earlier: InternalMessage[]): Map<string, KeyTrace> {
  const traces = new Map<string, KeyTrace>();
  const add = (trace: KeyTrace | undefined) => trace && traces.set(trace.fingerprint, trace);
  for (const { calls } of state.undone) for (const made of calls) add(traceOf(state, made));
  for (const message of wholeHistory(state, earlier)) add(message.private?.trace);
  return traces;
}
