import type { Core } from '../../src/core.ts';
import type { Caller } from '../../src/policy/caller.ts';
import { Refusal } from '../../src/protocol/refusal.ts';
import type { RunRecord } from '../../src/protocol/resources.ts';
import { FROM_THE_START, type Reading } from '../../src/service/leg-reading.ts';
import type { Approval, ProtocolRequest } from '../../src/service/leg-request.ts';

export type { Approval, ProtocolRequest, Reading };

export const startOrContinue = ({ legs }: Core, caller: Caller, asked: ProtocolRequest): Promise<Reading> =>
  legs.take(caller, asked);

/** A whole run, with all its legs. The stream ends when the caller's token does. */
export async function replay({ runs }: Core, caller: Caller, runId: string): Promise<Reading> {
  const reader = await runs.follow(caller, runId, FROM_THE_START);
  return { reader, leg: 0, createdAt: reader.outline.createdAt, isNew: () => true };
}

/** A run of the caller's own that is still stored. */
export async function findRun({ runs }: Core, caller: Caller, id?: string): Promise<RunRecord | undefined> {
  if (id === undefined) return undefined;
  try {
    const run = await runs.read(caller, id);
    return run.owner === caller.owner ? run : undefined;
  } catch (error) {
    if (error instanceof Refusal && error.code === 'not_found') return undefined;
    throw error;
  }
}
