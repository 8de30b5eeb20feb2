import type { HostedResult, HostedTool } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { asList, asObject, asText } from '../shared/loose-json.ts';
import { sourcesIn } from '../shared/sources.ts';

/** What must be asked for, by type of tool, to learn what a call found. */
const DETAILS: [type: string, include: string][] = [
  ['web_search', 'web_search_call.action.sources'],
  ['file_search', 'file_search_call.results'],
  ['code_interpreter', 'code_interpreter_call.outputs'],
];

/** Calls that the API leaves to its client. */
const NOT_HOSTED = /^(function|custom_tool|computer|local_shell|apply_patch)_call$/;

export const isHostedCall = (type: unknown): boolean =>
  asText(type).endsWith('_call') && !NOT_HOSTED.test(asText(type));

export const detailsOf = (tools: readonly HostedTool[]): string[] =>
  DETAILS.flatMap(([type, include]) =>
    tools.some(({ definition }) => asText(definition.type).startsWith(type)) ? include : [],
  );

/** The operator's name for the tool that made this item, or else the vendor's. */
export function hostedNameOf(item: Readonly<JsonObject>, tools: readonly HostedTool[]): string {
  const type = asText(item.type).replace(/_call$/, '');
  return tools.find(({ definition }) => asText(definition.type).startsWith(type))?.name ?? type;
}

export function hostedArgumentsOf({ action, queries, code, arguments: given }: Readonly<JsonObject>): string {
  return (
    asText(given) ||
    JSON.stringify({
      ...asObject(given ?? action),
      sources: undefined,
      queries: queries ?? asObject(given ?? action).queries,
      code,
    })
  );
}

export function hostedResultOf(item: Readonly<JsonObject>): HostedResult {
  const action = asObject(item.action);
  const sources = sourcesIn([action, ...asList(action.sources), ...asList(item.results)]);
  const logs = asList(item.outputs).map((output) => asText(asObject(output).logs));
  const lines = [...logs, asText(item.output), asText(item.error), ...sources.map(({ url, title }) => url ?? title)];
  return { content: lines.filter(Boolean).join('\n'), success: item.status !== 'failed' && !item.error, sources };
}

/**
 * The item as it can be sent again; `undefined` for any but a search. Without the provider's store,
 * the others point at containers and files that may be gone, and the answer's text says what they gave.
 */
export function toHostedItem({ type, id, status, action }: Readonly<JsonObject>): JsonObject | undefined {
  if (type !== 'web_search_call') return undefined;
  return { type, id, status, action: { ...asObject(action), sources: undefined } };
}
