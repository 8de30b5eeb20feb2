import type { InternalMessage } from '../../log/entries.ts';
import type { RunState } from '../../log/state.ts';
import { objectJson } from '../../model/history.ts';
import { parseCallId } from '../../protocol/call-ids.ts';
import { type ToolCall, toolCallsOf } from '../../protocol/messages.ts';
import { type DeferredTools, describeTools, type ToolSearch } from '../../tools/search/search-tools.ts';
import type { Tool } from '../../tools/tool.ts';

// What a prompt says of deferred tools. The list of tools says nothing of them, so it stays the same when they change.

const OVERVIEW_LEAD = 'More tools can be found with';

const overviewIn = ({ find, overview }: ToolSearch) =>
  `${OVERVIEW_LEAD} ${find}${overview && `. They are about: ${overview}`}.`;

/** For the system prompt. A conversation gets it as a note, since it may differ from one turn to the next. */
export const standingOverview = ({ spec: { search }, conversation }: RunState): string[] =>
  search && !conversation ? [overviewIn(search)] : [];

/** The tool that the next call must be of, if that is a deferred one. */
export const forcedTool = ({ toolChoice }: RunState, deferred: DeferredTools | undefined): Tool | undefined =>
  typeof toolChoice === 'object' ? deferred?.get(toolChoice.name) : undefined;

export function searchNotes(
  { spec: { search }, conversation }: RunState,
  history: InternalMessage[],
  forced?: Tool,
): string[] {
  if (!search) return [];
  const overview = overviewIn(search);
  const given = history.flatMap((message) => message.private?.notes ?? []);
  const isDue = conversation && given.findLast((note) => note.startsWith(OVERVIEW_LEAD)) !== overview;
  return [
    ...(isDue ? [overview] : []),
    ...(forced ? [`You must call this tool now:\n${describeTools([forced], search)}`] : []),
  ];
}

/** The tools that are named by the calls which clients of other protocols have posted back. */
export function postedCallsOf(history: InternalMessage[]): string[] {
  const calls = history.flatMap(toolCallsOf);
  return [...new Set(calls.flatMap(({ id, function: called }) => (parseCallId(id) ? called.name : [])))];
}

/**
 * Clients of other protocols are shown the real tool, and post that back. The model is given such calls through
 * `use_tool`, or it would learn from them to call tools that are not on offer.
 */
export function withCallsWrapped(
  history: InternalMessage[],
  { use }: ToolSearch,
  deferred: { get(name: string): unknown },
): InternalMessage[] {
  const isShown = ({ id, function: called }: ToolCall) => parseCallId(id) && deferred.get(called.name);
  const wrapped = ({ function: called, ...call }: ToolCall): ToolCall => ({
    ...call,
    function: {
      name: use,
      arguments: `{"name":${JSON.stringify(called.name)},"arguments":${objectJson(called.arguments)}}`,
    },
  });
  return history.map((message) =>
    message.role === 'assistant' && message.tool_calls?.some(isShown)
      ? { ...message, tool_calls: message.tool_calls.map((call) => (isShown(call) ? wrapped(call) : call)) }
      : message,
  );
}
