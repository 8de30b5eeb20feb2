import { type HostedResult, type ModelRequest, ProviderError } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { asList, asObject, asText } from '../shared/loose-json.ts';
import { sourcesIn } from '../shared/sources.ts';

export interface ProviderTool {
  /** What the operator calls it. */
  ownName: string;
  tool: { type: 'provider'; id: string; name: string; args: Readonly<JsonObject> };
}

export function providerTools({ hostedTools = [], tools }: ModelRequest): ProviderTool[] {
  const taken = new Set([...tools, ...hostedTools].map(({ name }) => name));
  return hostedTools.map(({ name: ownName, definition: { type, id, args } }) => {
    if (type !== 'provider' || typeof id !== 'string') {
      const forms = "what a package's tools.x() returns, or {type: 'provider', id, args}";
      throw new ProviderError('provider_rejected', `cannot take hostedTools.${ownName}. It must be ${forms}.`);
    }
    // Some packages replay or force a tool only under the vendor's name, which is its id without vendor and date.
    const usual = id.replace(/^[^.]*\.|_\d{8}$/g, '');
    const name = taken.has(usual) ? ownName : usual;
    taken.add(name);
    return { ownName, tool: { type, id, name, args: asObject(args) } };
  });
}

/** Gemini reports `google_search` as `server:GOOGLE_SEARCH_WEB`. */
export function ownNameOf(name: string, tools: readonly ProviderTool[]): string {
  const found =
    tools.find(({ tool }) => tool.name === name) ?? tools.find(({ tool }) => name.toLowerCase().includes(tool.name));
  return found?.ownName ?? name;
}

/** Each tool has a result of its own shape. A search is shown as its addresses, and anything else whole. */
export function hostedResultOf({ result, isError }: Readonly<JsonObject>): HostedResult {
  const found = sourcesIn([...asList(result), ...asList(asObject(result).sources)]);
  const addresses = found.flatMap(({ url }) => url ?? []).join('\n');
  return {
    content: addresses || asText(result) || JSON.stringify(result ?? null),
    success: !isError,
    sources: [...found, ...sourcesIn([result])],
  };
}
