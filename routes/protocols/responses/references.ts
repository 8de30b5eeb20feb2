import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { callIdOf } from '../../../src/protocol/call-ids.ts';
import type { Step } from '../../../src/protocol/events.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import { quote } from '../../../src/support/text.ts';
import { findRun } from '../find-run.ts';
import { parseItemId } from './ids.ts';
import type { InputItem } from './input.ts';

/** Puts in the place of each `item_reference` the item that it names. */
export async function withReferenced(core: Core, caller: Caller, items: InputItem[]): Promise<InputItem[]> {
  const found: InputItem[] = [];
  // A history names one run after another, so only the last is kept.
  let run: { id: string; steps: Step[] } | undefined;
  for (const [at, item] of items.entries()) {
    if (item.type !== 'item_reference') {
      found.push(item);
      continue;
    }
    const name = parseItemId(item.id);
    if (run?.id !== name?.runId) run = await findRun(core, caller, name?.runId);
    const step = name && run?.steps[name.index];
    const referenced = name && step && itemOf(name.runId, step);
    if (!referenced)
      throw new Refusal('not_found', `input[${at}].id: there is no item ${quote(item.id)}. Send the item itself.`, {
        field: `input[${at}].id`,
      });
    found.push(referenced);
  }
  return found;
}

function itemOf(runId: string, step: Step): InputItem | undefined {
  if (step.type === 'thinking') return { type: 'reasoning' };
  if (step.type === 'text') return { type: 'message', role: 'assistant', content: step.content };
  if (step.type !== 'tool_call') return undefined;
  return { type: 'function_call', call_id: callIdOf(runId, step), name: step.name, arguments: step.arguments };
}
