import type { Parent } from '../log/entries.ts';
import type { RunState } from '../log/state.ts';
import type { RunInfo } from '../tools/tool.ts';

/** What hooks and the operator's other functions are told of a run. */
export function runInfo({
  id,
  origin,
  createdAt,
  owner,
  claims,
  spec,
  conversation,
  metadata,
  parent,
}: RunState): RunInfo {
  return {
    runId: id,
    requestId: origin?.requestId,
    traceparent: origin?.traceparent,
    createdAt,
    owner,
    claims,
    context: spec.context ?? {},
    agent: spec.agent,
    conversationId: conversation?.id,
    metadata,
    ...(parent && placeInfo(parent)),
  };
}

export const placeInfo = ({ runId, rootId, conversationId }: Parent) => ({
  parentRunId: runId,
  rootRunId: rootId,
  conversationId,
});
