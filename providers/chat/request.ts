import type { ModelRequest } from '../../src/model/provider.ts';
import { hashOf, type JsonObject } from '../../src/support/json.ts';
import { type Dialect, type Ignore, ignoreFor } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { withKeysForClaude } from '../schema/claude-keys.ts';
import { fitsStrictMode } from '../schema/grammars.ts';
import { parametersFor } from '../schema/parameters.ts';
import { openAiFormat } from '../schema/response-format.ts';
import { withKnownDetail } from '../shared/attachments.ts';
import { cacheKey, cacheMark, endMark, endsWithLongMark } from '../shared/cache.ts';
import { chatReasoningEffort, forEffort, isReasoningModel } from '../shared/openai-models.ts';
import { SHAPING, withoutSampling } from '../shared/sampling.ts';
import { nearestLevel } from '../shared/thinking.ts';
import { toMessages } from './messages.ts';
import { ChatReader } from './reader.ts';

export const chatDialect: Dialect = {
  path: '/chat/completions',
  formatFor: openAiFormat,
  prepare(request, quirks, sink, format) {
    const ignore = ignoreFor(sink);
    const capField =
      quirks.maxTokensField ?? (isReasoningModel(request.model) ? 'max_completion_tokens' : 'max_tokens');
    const mark = quirks.routes && request.model.includes('claude') ? cacheMark(request) : undefined;
    const body = {
      model: request.model,
      messages: toMessages(withKnownDetail(request), quirks, mark),
      stream: true,
      stream_options: quirks.refusesStreamOptions ? undefined : { include_usage: true },
      [capField]: request.maxTokens,
      response_format: format && { type: 'json_schema', json_schema: format },
      cache_control: mark && endMark(request),
      session_id: quirks.routes && request.cache && hashOf(request.cache.session),
      prompt_cache_key: quirks.thinking ? undefined : cacheKey(request, quirks),
      ...toolFields(request, quirks, ignore),
      ...(quirks.thinking ? vendorSettings(request, quirks, ignore) : openAiSettings(request, quirks, ignore)),
    };
    return { body, reader: new ChatReader(sink, quirks, mark !== undefined && endsWithLongMark(request)) };
  },
};

const isRigid = ({ thinking }: ModelRequest, quirks: Quirks) => quirks.rigidWhileThinking && thinking !== false;

function toolFields(request: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  let { tools, toolChoice: choice, hostedTools = [] } = request;
  const isForced = choice !== 'auto' && choice !== 'none';
  if (tools.length + hostedTools.length === 0 || (choice === 'none' && quirks.toolChoice === 'ignored')) return {};

  if (isForced && (quirks.toolChoice === 'ignored' || isRigid(request, quirks))) {
    const when = quirks.rigidWhileThinking ? ' while it thinks' : '';
    ignore('tool_choice', `${request.model} cannot be forced to call a tool${when}.`);
    choice = 'auto';
  } else if (typeof choice === 'object') {
    const { name } = choice;
    if (quirks.toolChoice === 'unnamed' || hostedTools.some((tool) => tool.name === name)) {
      tools = tools.filter((tool) => tool.name === name);
      hostedTools = hostedTools.filter((tool) => tool.name === name);
      choice = 'required';
    }
  }
  const toolChoice = typeof choice === 'object' ? { type: 'function', function: { name: choice.name } } : choice;
  const functions = tools.map((tool) => {
    // Gateways pass the schema on to Google and Anthropic as it is.
    const own = (request.model.includes('gemini') && tool.closedParameters) || tool.parameters;
    const schema = parametersFor({ ...tool, parameters: own }, quirks, ignore);
    const parameters = request.model.includes('claude') ? withKeysForClaude(schema) : schema;
    const strict = (quirks.responseFormat === 'openai' && tool.strict && fitsStrictMode(schema)) || undefined;
    return { type: 'function', function: { name: tool.name, description: tool.description, parameters, strict } };
  });
  return {
    tools: [...hostedTools.map(({ definition }) => definition), ...functions],
    tool_choice: toolChoice === 'auto' ? undefined : toolChoice,
    parallel_tool_calls: request.parallelToolCalls,
  };
}

function samplingFields(request: ModelRequest, { seedField }: Quirks): JsonObject {
  return {
    temperature: request.temperature,
    top_p: request.topP,
    stop: request.stop,
    [seedField ?? 'seed']: request.seed,
    frequency_penalty: request.frequencyPenalty,
    presence_penalty: request.presencePenalty,
    verbosity: request.verbosity,
  };
}

function openAiSettings(request: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  const effort = chatReasoningEffort(request, ignore);
  return { reasoning_effort: effort, ...samplingFields(forEffort(request, effort, ignore), quirks) };
}

function vendorSettings(request: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  const { model, thinking } = request;
  const taken = isRigid(request, quirks) ? withoutSampling(request, SHAPING, ignore, ' while it thinks') : request;
  const sampling = samplingFields(taken, quirks);
  if (thinking === undefined) return sampling;

  const rule = quirks.thinking?.find(({ models }) => models?.test(model) ?? true);
  const fields = thinking ? rule?.on?.(nearestLevel(thinking, quirks.listed?.levels ?? rule.levels)) : rule?.off;
  if (!fields) ignore('thinking', `There is no known way to switch thinking ${thinking ? 'on' : 'off'} for ${model}.`);
  return { ...sampling, ...fields };
}
