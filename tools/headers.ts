import { z } from 'zod';
import { withinTime } from '../src/support/timers.ts';
import type { ToolContext } from '../src/tools/tool.ts';
import { functionSchema } from './config.ts';

/** It is also asked outside any call, for a list of tools, where no tool's time limit would end the wait. */
const FUNCTION_TIMEOUT_MS = 30_000;

type HeaderValues = Record<string, string>;

/** Whose call it is. `owner` is absent where the server asks for itself, as when it lists an MCP server's tools. */
export type HeaderRequest = Partial<Pick<ToolContext, 'owner' | 'claims'>>;

/** A function is asked at each call, so a user's credentials are never stored. */
export type HeadersConfig = HeaderValues | ((request: HeaderRequest) => HeaderValues | Promise<HeaderValues>);

export const headersSchema = z.union([
  z.record(z.string(), z.string()),
  functionSchema<Exclude<HeadersConfig, HeaderValues>>(),
]);

export async function headersFor(
  config: HeadersConfig | undefined,
  { owner, claims }: HeaderRequest,
): Promise<HeaderValues> {
  const headers =
    typeof config === 'function' ? await withinTime(config({ owner, claims }), FUNCTION_TIMEOUT_MS) : config;
  // It has no keys of its own, so it would pass for an empty object.
  return headers instanceof Headers ? Object.fromEntries(headers) : (headers ?? {});
}
