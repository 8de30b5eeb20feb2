import { ProviderError } from '../../src/model/provider.ts';
import { errorName } from '../../src/support/errors.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { AiSdkConfig } from '../settings.ts';
import { asObject, asText } from '../shared/loose-json.ts';

/** What is used of the AI SDK's language model. It is declared here so that nothing depends on the SDK. */
export interface LanguageModel {
  specificationVersion: 'v3' | 'v4';
  provider?: string;
  modelId?: string;
  supportedUrls?: SupportedUrls | PromiseLike<SupportedUrls>;
  doStream(options: JsonObject): PromiseLike<{ stream: ReadableStream<unknown>; response?: { headers?: unknown } }>;
}

/** The addresses that the vendor fetches itself, by media type. */
export type SupportedUrls = Record<string, RegExp[]>;

/** What the specification leaves unsaid, and a request must still respect. */
export interface Traits {
  version: LanguageModel['specificationVersion'];
  /** The package's name for its API, such as `anthropic.messages`. */
  api: string;
  isClaude: boolean;
  isGemini: boolean;
  isConverse: boolean;
}

export async function modelFrom(factory: AiSdkConfig['aiSdk'], name: string, setting: string): Promise<LanguageModel> {
  const fail = (how: string) =>
    new ProviderError('provider_rejected', `could not be called: the function at ${setting} ${how}.`);
  let made: unknown;
  try {
    made = await factory(name);
  } catch (error) {
    throw fail(`threw ${errorName(error)} for the model ${name}`);
  }
  const { specificationVersion: version, doStream } = asObject(made);
  if (typeof doStream !== 'function') throw fail('returned no AI SDK language model');
  if (version !== 'v3' && version !== 'v4')
    throw fail(`returned a model of specification ${asText(version) || 'unknown'}. Use a package for v3 or v4`);
  return made as LanguageModel;
}

export function traitsOf({ specificationVersion: version, provider: api = '', modelId = '' }: LanguageModel): Traits {
  return {
    version,
    api,
    isClaude: modelId.includes('claude'),
    isGemini: modelId.includes('gemini'),
    isConverse: api === 'amazon-bedrock',
  };
}
