import type { z } from 'zod';
import type { Done, Ending, Usage } from '../../../src/protocol/events.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { type FieldNames, failureOfEnding, type OpenAiFailure } from '../openai/errors.ts';
import { responseIdOf } from './ids.ts';
import { callItemsOf, type OutputItem, textItemsOf } from './output.ts';
import type { echoSchema, responseSchema } from './schemas.ts';
import { callablesOf, type Tool } from './tools.ts';

export type Response = z.output<typeof responseSchema>;

/** What a response needs of its request. It is stored with the leg, unless the request says `store: false`. */
export type Echo = Omit<z.output<typeof echoSchema>, 'tools'> & {
  tools: Tool[];
  /** Those that came among the input's items, here or in the responses before. */
  inputTools: Tool[];
};

export const FIELD_NAMES: FieldNames = {
  messages: 'input',
  after: 'previous_response_id',
  system: 'instructions',
  max_tokens: 'max_output_tokens',
  thinking: 'reasoning.effort',
  response_schema: 'text.format',
  verbosity: 'text.verbosity',
  compact_at_tokens: 'context_management',
};

const INCOMPLETE: Partial<Record<Done['stop_reason'], string>> = {
  length: 'max_output_tokens',
  budget: 'max_output_tokens',
  refusal: 'content_filter',
  cancelled: 'cancelled',
};

export const inSeconds = (ms: number): number => Math.floor(ms / 1000);

/** A response before it has any output. */
export function openedResponse({ reader, leg, createdAt }: Reading, { inputTools, ...echoed }: Echo): Response {
  return {
    id: responseIdOf({ runId: reader.runId, leg }),
    object: 'response',
    created_at: inSeconds(createdAt),
    completed_at: null,
    status: 'in_progress',
    incomplete_details: null,
    error: null,
    output: [],
    usage: null,
    ...echoed,
    top_logprobs: 0,
    max_tool_calls: null,
    service_tier: 'default',
  };
}

/** Without an ending, it is the response so far. */
export function responseOf(reading: Reading, echo: Echo, ending?: Ending): Response {
  const done = ending?.event === 'done' ? ending.data : undefined;
  const callables = callablesOf([...echo.tools, ...echo.inputTools]);
  const output: OutputItem[] = [...textItemsOf(reading, done), ...callItemsOf(reading, callables, done)];
  const response = { ...openedResponse(reading, echo), output };
  if (!ending) return response;
  const usage = usageOf(ending.data.usage);
  if (!done) return failed({ ...response, usage }, failureOfEnding(ending, reading, FIELD_NAMES));
  const reason = INCOMPLETE[done.stop_reason];
  if (!reason) return { ...response, usage, status: 'completed', completed_at: completionOf(reading) };
  const status = done.stop_reason === 'cancelled' ? 'cancelled' : 'incomplete';
  return { ...response, usage, status, incomplete_details: { reason } };
}

const completionOf = ({ reader, createdAt }: Reading) => inSeconds(reader.outline.settledAt ?? createdAt);

export function failed(response: Response, { code, message }: OpenAiFailure): Response {
  return { ...response, status: 'failed', error: { code, message } };
}

export function usageOf(usage: Usage): NonNullable<Response['usage']> {
  const { cached_tokens = 0, cache_write_tokens = 0, reasoning_tokens = 0 } = usage;
  return {
    input_tokens: usage.prompt_tokens,
    input_tokens_details: { cached_tokens, cache_write_tokens },
    output_tokens: usage.completion_tokens,
    output_tokens_details: { reasoning_tokens },
    total_tokens: usage.total_tokens,
  };
}
