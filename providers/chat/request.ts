import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Dialect, Ignore } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { withKeysForClaude } from '../schema/claude-keys.ts';
import { parametersFor } from '../schema/parameters.ts';
import { openAiFormat } from '../schema/response-format.ts';
import { chatReasoningEffort, isReasoningModel, temperatureFor } from '../shared/openai-models.ts';
import { toMessages } from './messages.ts';
import { ChatReader } from './reader.ts';

export const chatDialect: Dialect = {
  path: '/chat/completions',
  formatFor: openAiFormat,
  prepare(request, quirks, sink, format) {
    const ignore: Ignore = (setting, reason) => sink.settingIgnored(setting, reason);
    const capField =
      quirks.maxTokensField ?? (isReasoningModel(request.model) ? 'max_completion_tokens' : 'max_tokens');
    const body = {
      model: request.model,
      messages: toMessages(request, quirks, ignore),
      stream: true,
      stream_options: quirks.refusesStreamOptions ? undefined : { include_usage: true },
      [capField]: request.maxTokens,
      response_format: format && { type: 'json_schema', json_schema: format },
      ...toolFields(request, quirks, ignore),
      ...(quirks.thinking ? vendorSettings(request, quirks, ignore) : openAiSettings(request, ignore)),
    };
    return { body, reader: new ChatReader(sink, quirks) };
  },
};

const isRigid = ({ thinking }: ModelRequest, quirks: Quirks) => quirks.rigidWhileThinking && thinking !== false;

function toolFields(request: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  let { tools, toolChoice: choice } = request;
  const isForced = choice !== 'auto' && choice !== 'none';
  if (tools.length === 0 || (choice === 'none' && quirks.toolChoice === 'ignored')) return {};

  if (isForced && (quirks.toolChoice === 'ignored' || isRigid(request, quirks))) {
    const when = quirks.rigidWhileThinking ? ' while it thinks' : '';
    ignore('tool_choice', `${request.model} cannot be forced to call a tool${when}.`);
    choice = 'auto';
  } else if (typeof choice === 'object' && quirks.toolChoice === 'unnamed') {
    const { name } = choice;
    tools = tools.filter((tool) => tool.name === name);
    choice = 'required';
  }
  const toolChoice = typeof choice === 'object' ? { type: 'function', function: { name: choice.name } } : choice;
  return {
    tools: tools.map((tool) => {
      const schema = parametersFor(tool, quirks, ignore);
      // Gateways pass the schema on to Anthropic as it is.
      const parameters = request.model.includes('claude') ? withKeysForClaude(schema) : schema;
      return { type: 'function', function: { name: tool.name, description: tool.description, parameters } };
    }),
    tool_choice: toolChoice === 'auto' ? undefined : toolChoice,
  };
}

function openAiSettings(request: ModelRequest, ignore: Ignore): JsonObject {
  const effort = chatReasoningEffort(request, ignore);
  return { reasoning_effort: effort, temperature: temperatureFor(request, effort, ignore) };
}

function vendorSettings(request: ModelRequest, quirks: Quirks, ignore: Ignore): JsonObject {
  const { model, thinking } = request;
  let { temperature } = request;
  if (temperature !== undefined && isRigid(request, quirks)) {
    ignore('temperature', `${model} takes no temperature while it thinks.`);
    temperature = undefined;
  }
  if (thinking === undefined) return { temperature };

  const rule = quirks.thinking?.find(({ models }) => models?.test(model) ?? true);
  const fields = thinking ? rule?.on?.(thinking === true ? 'medium' : thinking) : rule?.off;
  if (!fields) ignore('thinking', `There is no known way to switch thinking ${thinking ? 'on' : 'off'} for ${model}.`);
  return { temperature, ...fields };
}
