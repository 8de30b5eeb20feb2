import { type Caller, checkAdmin } from '../../src/policy/caller.ts';
import type { Runtime } from '../runtime.ts';
import { type CallOptions, callsOn } from './calls.ts';

/** The routes under `/admin`. Filters and the caller are separate arguments, since each may have an `owner`. */
// biome-ignore lint/suspicious/noEmptyInterface: its methods come with their routes
export interface AdminEngine {}

/** @internal */
export function adminEngine(runtime: Runtime): AdminEngine {
  const callAs = callsOn(runtime);
  const asAdmin = <Result>(options: CallOptions | undefined, work: (caller: Caller) => Promise<Result> | Result) =>
    callAs(options, (caller) => {
      checkAdmin(caller);
      return work(caller);
    });
  void asAdmin;

  return {};
}
