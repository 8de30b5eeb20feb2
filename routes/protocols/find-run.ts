import type { Core } from '../../src/core.ts';
import type { Caller } from '../../src/policy/caller.ts';
import { isNotFound } from '../../src/protocol/refusal.ts';
import type { RunRecord } from '../../src/protocol/resources.ts';

/** A run of the caller's own that is still stored. */
export async function findRun({ runs }: Core, caller: Caller, id?: string): Promise<RunRecord | undefined> {
  if (id === undefined) return undefined;
  const run = await runs.read(caller, id).catch(unlessNotFound);
  return run?.owner === caller.owner ? run : undefined;
}

export function unlessNotFound(error: unknown): undefined {
  if (isNotFound(error)) return undefined;
  throw error;
}
