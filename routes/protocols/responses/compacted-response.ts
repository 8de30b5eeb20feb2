import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { packHistory } from './compaction.ts';
import { itemIdOf, responseIdOf } from './ids.ts';
import { inSeconds, usageOf } from './response.ts';

/** A history with nothing to summarise comes back whole. Its files are named by their ids. */
export async function compactedResponseOf({ runs, files }: Core, caller: Caller, runId: string) {
  const { input, history = input, usage, created_at } = await runs.read(caller, runId);
  const { value } = await files.withSlots(history, 'ids');
  return {
    id: responseIdOf({ runId, leg: 0 }),
    object: 'response.compaction',
    created_at: inSeconds(Date.parse(created_at)),
    output: [{ type: 'compaction', id: itemIdOf('cmp', runId, 0), encrypted_content: packHistory(value) }],
    usage: usageOf(usage),
  };
}
