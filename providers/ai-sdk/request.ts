import { mergeOptions } from '../../src/model/options.ts';
import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Ignore } from '../dialect.ts';
import { withKeysForClaude } from '../schema/claude-keys.ts';
import { fitsStrictMode, hasFreeFormObject } from '../schema/grammars.ts';
import { adaptSchema, parametersFor } from '../schema/parameters.ts';
import { claudeFormat } from '../schema/response-format.ts';
import { cacheMark } from '../shared/cache.ts';
import { withoutSampling } from '../shared/sampling.ts';
import { type ProviderTool, providerTools } from './hosted.ts';
import { partWriter } from './media.ts';
import type { SupportedUrls, Traits } from './model.ts';
import { type Message, toPrompt } from './prompt.ts';

export interface Prepared {
  /** The argument of `doStream`, but for the signal. */
  options: JsonObject;
  hosted: ProviderTool[];
  origin(): string;
}

export function prepare(request: ModelRequest, traits: Traits, urls: SupportedUrls, ignore: Ignore): Prepared {
  withoutSampling(request, ['verbosity'], ignore);
  const hosted = providerTools(request);
  const functions = request.tools.map((tool) => {
    const schema = parametersFor(tool, { plainSchemas: traits.isGemini }, ignore);
    const inputSchema = traits.isClaude ? withKeysForClaude(schema) : schema;
    return { type: 'function', name: tool.name, description: tool.description, inputSchema };
  });
  const tools = [...hosted.map(({ tool }) => tool), ...functions];
  // The v3 package sends Claude no tools when none may be called, and signatures are bound to what is sent.
  const sentTools = traits.version === 'v3' && request.toolChoice === 'none' ? [] : tools;
  const { prompt, origin } = toPrompt(request, sentTools, traits, partWriter(traits, urls, ignore));
  const schema = tools.length === 0 ? formatFor(request, traits) : undefined;
  const options = {
    prompt: traits.isClaude ? withCacheMarks(prompt, request, traits) : prompt,
    ...(tools.length > 0 && { tools, toolChoice: toolChoiceOf(request, hosted) }),
    maxOutputTokens: request.maxTokens,
    temperature: request.temperature,
    topP: request.topP,
    stopSequences: request.stop,
    seed: request.seed,
    frequencyPenalty: request.frequencyPenalty,
    presencePenalty: request.presencePenalty,
    reasoning: reasoningOf(request, traits, ignore),
    responseFormat: schema && { type: 'json', name: 'answer', schema },
    providerOptions: mergeOptions(vendorOptions(request, traits, ignore), request.options),
  };
  return { options, hosted, origin };
}

function toolChoiceOf({ toolChoice: choice }: ModelRequest, hosted: ProviderTool[]): JsonObject {
  if (typeof choice === 'string') return { type: choice };
  return { type: 'tool', toolName: hosted.find(({ ownName }) => ownName === choice.name)?.tool.name ?? choice.name };
}

function reasoningOf({ thinking }: ModelRequest, { version }: Traits, ignore: Ignore): string | undefined {
  if (thinking === undefined) return undefined;
  if (version === 'v4') return thinking === true ? 'medium' : thinking || 'none';
  ignore('thinking', "A model of AI SDK specification v3 takes thinking only through its package's own options.");
  return undefined;
}

/** Only where the vendor has a format of its own. Other packages imitate one with a forced tool, or fail. */
function formatFor(request: ModelRequest, { api, isGemini }: Traits): unknown {
  if (request.responseSchema?.type !== 'object') return undefined;
  if (api.startsWith('anthropic')) return claudeFormat(request)?.schema;
  const { schema, loss } = adaptSchema(request.responseSchema, isGemini ? 'plain' : 'standard');
  const fits = isGemini ? !hasFreeFormObject(schema) : api === 'openai.responses' && fitsStrictMode(schema);
  return fits && !loss ? schema : undefined;
}

/** Settings that the specification lacks, for the packages that have them. */
function vendorOptions(request: ModelRequest, { api, version, isGemini }: Traits, ignore: Ignore): JsonObject {
  if (request.parallelToolCalls === false) {
    if (api.includes('anthropic')) return { anthropic: { disableParallelToolUse: true } };
    if (api.startsWith('openai.')) return { openai: { parallelToolCalls: false } };
    withoutSampling(request, ['parallelToolCalls'], ignore);
  }
  // Otherwise Gemini thinks without showing it.
  const showsThoughts = isGemini && version === 'v4' && request.thinking;
  return showsThoughts ? { google: { thinkingConfig: { includeThoughts: true } } } : {};
}

/** The system prompt has a mark of its own, so that conversations share it and the tools. */
function withCacheMarks(prompt: Message[], request: ModelRequest, { isConverse }: Traits): Message[] {
  const cacheControl = cacheMark(request);
  if (!cacheControl) return prompt;
  // On Converse only some models take a lifetime, so none is asked for.
  const providerOptions = isConverse
    ? { bedrock: { cachePoint: { type: 'default' } } }
    : { anthropic: { cacheControl } };
  const last = prompt.findLast(({ role }) => role !== 'assistant');
  return prompt.map((message) =>
    message === last || message.role === 'system' ? { ...message, providerOptions } : message,
  );
}
