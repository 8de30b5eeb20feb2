import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Dialect, Ignore } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { parametersFor } from '../schema/parameters.ts';
import { openAiFormat } from '../schema/response-format.ts';
import { isReasoningModel, reasoningEffort, temperatureFor } from '../shared/openai-models.ts';
import { toItems } from './items.ts';
import { ResponsesReader } from './reader.ts';

const SMALLEST_OUTPUT_CAP = 16;

export const responsesDialect: Dialect = {
  path: '/responses',
  formatFor: openAiFormat,
  prepare(request, quirks, sink, format) {
    const ignore: Ignore = (setting, reason) => sink.settingIgnored(setting, reason);
    const { model, maxTokens } = request;
    const effort = reasoningEffort(request, ignore);
    if (maxTokens !== undefined && maxTokens < SMALLEST_OUTPUT_CAP) {
      ignore('max_tokens', `max_tokens was raised to ${SMALLEST_OUTPUT_CAP}, the least that this API takes.`);
    }
    const body = {
      model,
      instructions: request.system,
      input: request.messages.flatMap(toItems),
      stream: true,
      // The history is ours to keep, so reasoning comes back sealed and travels with it.
      store: false,
      include: isReasoningModel(model) ? ['reasoning.encrypted_content'] : undefined,
      // Summaries only on request: OpenAI refuses them to organisations that it has not verified.
      reasoning: effort && { effort, summary: effort === 'none' ? undefined : 'auto' },
      temperature: temperatureFor(request, effort, ignore),
      max_output_tokens: maxTokens && Math.max(maxTokens, SMALLEST_OUTPUT_CAP),
      text: format && { format: { type: 'json_schema', strict: false, ...format } },
      ...toolFields(request, quirks, ignore),
    };
    return { body, reader: new ResponsesReader(sink) };
  },
};

function toolFields({ tools, toolChoice }: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  if (tools.length === 0) return {};
  return {
    tools: tools.map((tool) => ({
      type: 'function',
      name: tool.name,
      description: tool.description,
      parameters: parametersFor(tool, quirks, ignore),
      // Strict mode, which is the default here, would make every optional argument required.
      strict: false,
    })),
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', name: toolChoice.name } : toolChoice,
  };
}
