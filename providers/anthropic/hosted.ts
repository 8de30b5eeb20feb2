import type { HostedResult, HostedTool, ModelMessage } from '../../src/model/provider.ts';
import { clock } from '../../src/support/clock.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { asList, asObject, asSendable, asText } from '../shared/loose-json.ts';
import { sourcesIn } from '../shared/sources.ts';

export const isHostedCall = (type: unknown): boolean => type === 'server_tool_use' || type === 'mcp_tool_use';
export const isHostedResult = (type: unknown): boolean => asText(type).endsWith('_tool_result');

/** The operator's name for the tool, or else the vendor's. One tool may call under several, as `bash_code_execution` does. */
export function hostedNameOf(name: string, tools: readonly HostedTool[]): string {
  return (
    tools.find(({ definition }) => typeof definition.name === 'string' && name.endsWith(definition.name))?.name ?? name
  );
}

export function hostedResultOf(block: Readonly<JsonObject>): HostedResult {
  const result = asObject(block.content);
  if (result.error_code) return { content: asText(result.error_code), success: false };
  // A fetch gives one page, a search a list of them, and code a list of the files that it made.
  const page = asObject(result.content);
  const sources = sourcesIn([
    { url: result.url, title: page.title },
    ...asList(block.content),
    ...asList(result.content),
  ]);
  const pageText = asObject(page.source).type === 'text' ? asObject(page.source).data : undefined;
  const texts = [result.stdout, result.stderr, pageText, ...asList(block.content).map((part) => asObject(part).text)];
  const content = texts.map(asText).join('') || sources.map(({ url, file_id }) => url ?? file_id).join('\n');
  return {
    content: content || (result.stdout === undefined ? JSON.stringify(block.content ?? '') : ''),
    success: !block.is_error && !result.return_code,
    sources,
  };
}

/** The sandbox in which the model last ran code, unless it has expired. Code that waits for a tool needs it. */
export function containerOf(messages: readonly ModelMessage[]): string | undefined {
  const containers = messages.map((message) => message.role === 'assistant' && asObject(message.state).container);
  const { id, expires_at } = asObject(containers.findLast(Boolean));
  const last = messages.findLast((message) => message.role === 'assistant');
  const isWaiting = asList(asObject(last?.state).blocks).some((slot) => asObject(slot).caller);
  return isWaiting || Date.parse(asText(expires_at)) > clock.now() ? asSendable(id) || undefined : undefined;
}

/** A hosted call may lack its result only while its turn goes on, which is until the user speaks again. */
export function abandonedCallsIn(history: readonly ModelMessage[]): (block: JsonObject, at: number) => boolean {
  const question = history.findLastIndex(({ role }) => role === 'user');
  const states = history.map((message) => asObject(message.role === 'assistant' && message.state));
  const slots = states.filter(({ hosted }) => hosted).flatMap(({ blocks }) => asList(blocks));
  const answered = new Set(slots.map((slot) => asObject(asObject(slot).hosted).tool_use_id));
  return (block, at) => at < question && isHostedCall(block.type) && !answered.has(block.id);
}
