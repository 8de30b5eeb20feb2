import type { ModelRequest, Sampling } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type Dialect, type Ignore, ignoreFor } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { fitsStrictMode } from '../schema/grammars.ts';
import { parametersFor } from '../schema/parameters.ts';
import { openAiFormat } from '../schema/response-format.ts';
import { withKnownDetail } from '../shared/attachments.ts';
import { cacheKey } from '../shared/cache.ts';
import { chargesForCacheWrites, forEffort, isReasoningModel, reasoningEffort } from '../shared/openai-models.ts';
import { withoutSampling } from '../shared/sampling.ts';
import { detailsOf } from './hosted.ts';
import { toItems } from './items.ts';
import { ResponsesReader } from './reader.ts';

const SMALLEST_OUTPUT_CAP = 16;
const LACKS: (keyof Sampling)[] = ['stop', 'seed', 'frequencyPenalty', 'presencePenalty'];

export const responsesDialect: Dialect = {
  path: '/responses',
  formatFor: openAiFormat,
  prepare(request, quirks, sink, format) {
    const ignore = ignoreFor(sink);
    const { model, maxTokens, system, verbosity, hostedTools = [] } = request;
    const effort = reasoningEffort(request, ignore);
    if (maxTokens !== undefined && maxTokens < SMALLEST_OUTPUT_CAP) {
      ignore('max_tokens', `max_tokens was raised to ${SMALLEST_OUTPUT_CAP}, the least that this API takes.`);
    }
    const { temperature, topP } = forEffort(withoutSampling(request, LACKS, ignore), effort, ignore);
    const items = withKnownDetail(request).messages.flatMap(toItems);
    const include = [...(isReasoningModel(model) ? ['reasoning.encrypted_content'] : []), ...detailsOf(hostedTools)];
    const body = {
      model,
      // Not as `instructions`, which newer models read after the input, where nothing is cached.
      input: system ? [{ role: 'developer', content: withBreakpoint(system, request) }, ...items] : items,
      stream: true,
      // The history is ours to keep, so reasoning comes back sealed and travels with it.
      store: false,
      include: include.length > 0 ? include : undefined,
      prompt_cache_key: cacheKey(request, quirks),
      // With no explicit breakpoint, nothing is written.
      prompt_cache_options: !request.cache && chargesForCacheWrites(model) ? { mode: 'explicit' } : undefined,
      // Summaries only on request: OpenAI refuses them to organisations that it has not verified.
      reasoning: effort && { effort, summary: effort === 'none' ? undefined : 'auto' },
      temperature,
      top_p: topP,
      max_output_tokens: maxTokens && Math.max(maxTokens, SMALLEST_OUTPUT_CAP),
      text: (format || verbosity) && { format: format && { type: 'json_schema', strict: false, ...format }, verbosity },
      ...toolFields(request, quirks, ignore),
    };
    return { body, reader: new ResponsesReader(sink, hostedTools) };
  },
};

/** Without an entry of its own, the system prompt is written again after a compaction, and by every conversation. */
function withBreakpoint(text: string, { cache, model }: ModelRequest): string | JsonObject[] {
  if (!cache || !chargesForCacheWrites(model)) return text;
  return [{ type: 'input_text', text, prompt_cache_breakpoint: { mode: 'explicit' } }];
}

function toolFields(request: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  const { tools, hostedTools = [] } = request;
  if (tools.length + hostedTools.length === 0) return {};
  const functions = tools.map((tool) => {
    const parameters = parametersFor(tool, quirks, ignore);
    // Strict mode, which is the default here, would make every optional argument required.
    const strict = tool.strict === true && fitsStrictMode(parameters);
    return { type: 'function', name: tool.name, description: tool.description, parameters, strict };
  });
  return {
    tools: [...hostedTools.map(({ definition }) => definition), ...functions],
    tool_choice: toolChoiceOf(request),
    parallel_tool_calls: request.parallelToolCalls,
  };
}

function toolChoiceOf({ toolChoice, hostedTools }: ModelRequest): string | JsonObject {
  if (typeof toolChoice === 'string') return toolChoice;
  const hosted = hostedTools?.find(({ name }) => name === toolChoice.name);
  return hosted ? { type: hosted.definition.type } : { type: 'function', name: toolChoice.name };
}
