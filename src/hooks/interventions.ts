import type { Services } from '../loop/services.ts';
import type { Message } from '../protocol/messages.ts';
import type { RunState } from '../runs/state.ts';
import { withinTime } from '../support/deadline.ts';
import { isObject, type JsonObject } from '../support/json.ts';
import { withoutBound } from '../tools/policy.ts';
import type { CallInfo, Tool } from '../tools/tool.ts';
import { runInfo } from './observe.ts';

// The two hooks that a run waits for.

export const HOOK_TIMEOUT_MS = 30_000;

/** `args` are those that the tool would be given: bound, validated, and with the schema's defaults. */
export function callInfo(state: RunState, tool: Tool, args: unknown): CallInfo {
  return structuredClone({ ...runInfo(state), name: tool.name, args: args as JsonObject });
}

/** Throws where the hook fails, or says something that is neither yes nor no. */
export async function askBeforeToolCall(
  state: RunState,
  tool: Tool,
  args: unknown,
  { hooks }: Services,
): Promise<{ args?: JsonObject; deny?: string }> {
  if (!hooks.beforeToolCall) return {};
  const decision: unknown = await withinTime(hooks.beforeToolCall(callInfo(state, tool, args)), HOOK_TIMEOUT_MS);
  if (decision === undefined || decision === null) return {};
  if (isObject(decision) && 'deny' in decision) return { deny: typeof decision.deny === 'string' ? decision.deny : '' };
  if (!isObject(decision) || !isObject(decision.args))
    throw new Error('beforeToolCall must return { args }, { deny } or nothing.');
  return { args: JSON.parse(JSON.stringify(withoutBound(decision.args, tool))) };
}

export async function guidanceForSummary(
  state: RunState,
  messages: Message[],
  { hooks, logger }: Services,
): Promise<string> {
  try {
    const guidance = await withinTime(
      hooks.beforeCompaction?.(structuredClone({ ...runInfo(state), messages })),
      HOOK_TIMEOUT_MS,
    );
    return typeof guidance === 'string' ? guidance : '';
  } catch (error) {
    logger.error({ err: error, run_id: state.id, hook: 'beforeCompaction' }, 'hook failed');
    return '';
  }
}
