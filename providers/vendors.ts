import { THINKING_LEVELS, type ThinkingLevel } from '../src/protocol/chat-request.ts';
import { type Env, textSetting } from '../src/support/env.ts';
import type { Api } from './dialect.ts';
import {
  anthropicList,
  groqList,
  type ListReader,
  llamaCppList,
  mistralList,
  openRouterList,
  vllmList,
} from './discovery/lists.ts';
import { ollamaList } from './discovery/ollama.ts';
import type { Quirks, ThinkingRule } from './quirks.ts';

export interface Vendor {
  /** Its variables are this with `_API_KEY` and `_BASE_URL`. Either switches it on. */
  prefix: string;
  /** The vendor's own name for the address variable. */
  addressAlias?: string;
  keyAlias?: string;
  /** The address, where it is made from a region or a resource. */
  addressFrom?(env: Env): string | undefined;
  /** The variable that picks the dialect, where the vendor has several. */
  apiVariable?: string;
  baseUrl?: string;
  /** Added to an address that has no path. */
  basePath?: string;
  /** A cloud with these hosts, which serves Claude under `/anthropic`. */
  cloud?: RegExp;
  /** With Anthropic's API, a key goes in this header, and only a token as `Bearer`. */
  keyHeader?: string;
  selfHosted?: boolean;
  api?: Api;
  /** Offered until its own list has come, and after that first, if the list has them. */
  models?: string[];
  list?: ListReader;
  quirks: Quirks;
}

const byEffort = (effort: ThinkingLevel) => ({ reasoning_effort: effort });
const NO_EFFORT = { reasoning_effort: 'none' };
const BY_TEMPLATE: ThinkingRule = {
  on: (effort) => ({ chat_template_kwargs: { enable_thinking: true, reasoning_effort: effort } }),
  off: { chat_template_kwargs: { enable_thinking: false } },
};

const geminiThoughts = (config: object) => ({
  extra_body: { google: { thinking_config: { include_thoughts: true, ...config } } },
});
const GEMINI_BUDGETS: Partial<Record<ThinkingLevel, number>> = { low: 1024, medium: 8192, high: 24_576 };
const byBudget = (level: ThinkingLevel) => geminiThoughts({ thinking_budget: GEMINI_BUDGETS[level] });
const OPENAI_RULES: Quirks = {
  isOpenAi: true,
  maxTools: 128,
  maxTokensField: 'max_completion_tokens',
  responseFormat: 'openai',
};

/** In the order in which they become the default provider. */
const rows: Record<string, Vendor> = {
  openai: {
    prefix: 'OPENAI',
    apiVariable: 'OPENAI_API',
    baseUrl: 'https://api.openai.com/v1',
    api: 'responses',
    models: ['gpt-6.2-sol', 'gpt-6.3-astra', 'gpt-6.1-terra', 'gpt-6-luna'],
    quirks: {
      ...OPENAI_RULES,
      contextWindows: [
        [/^gpt-(6(\.[1-3])?-(sol|astra|terra|luna)|5\.4)$/, 922_000],
        [/^gpt-(4o(-mini)?|4-turbo)(-[\d-]+)?$/, 128_000],
        [/^gpt-4$/, 8192],
        [/^gpt-3\.5-turbo$/, 16_385],
      ],
    },
  },
  anthropic: {
    prefix: 'ANTHROPIC',
    baseUrl: 'https://api.anthropic.com',
    api: 'anthropic',
    models: ['claude-sonnet-5-6', 'claude-opus-5-6', 'claude-fable-5-2', 'claude-haiku-5-5'],
    list: anthropicList,
    quirks: {
      contextWindows: [
        [/^claude-([a-z]+-5-[56]|fable-5-2)(?!\d)/, 1_000_000],
        [/^claude-(haiku|sonnet)-4-5(?!\d)/, 200_000],
      ],
    },
  },
  gemini: {
    prefix: 'GEMINI',
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
    models: ['gemini-flash-latest', 'gemini-pro-latest'],
    quirks: {
      // Only this spelling shows the thoughts, and `reasoning_effort` is refused beside it.
      thinking: [
        { models: /2\.5-flash/, on: byBudget, off: NO_EFFORT },
        { models: /2\.5-/, on: byBudget },
        { models: /-(1\.5|2\.0)-/ },
        { on: (level) => geminiThoughts({ thinking_level: level }) },
      ],
      returnsReasoning: 'never',
      placeholderSignature: 'skip_thought_signature_validator',
      plainSchemas: true,
      contextWindows: [[/^gemini-(2\.5-(pro|flash)|(pro|flash)-latest)$/, 1_048_576]],
      pdf: 'image_url',
    },
  },
  deepseek: {
    prefix: 'DEEPSEEK',
    baseUrl: 'https://api.deepseek.com',
    models: ['deepseek-flash', 'deepseek-v4-pro'],
    quirks: {
      thinking: [
        {
          levels: ['low', 'high', 'max'],
          on: (level) => ({ thinking: { type: 'enabled' }, ...byEffort(level) }),
          off: { thinking: { type: 'disabled' } },
        },
      ],
      rigidWhileThinking: true,
      returnsReasoning: 'required',
      responseFormat: 'refused',
      maxTools: 128,
      alternatingRoles: true,
      lacks: ['seed', 'parallelToolCalls'],
      textOnly: /-pro\b/,
      pdf: 'refused',
    },
  },
  groq: {
    prefix: 'GROQ',
    baseUrl: 'https://api.groq.com/openai/v1',
    models: ['openai/gpt-oss-120b'],
    list: groqList,
    quirks: {
      thinking: [
        { models: /gpt-oss/, on: byEffort },
        { models: /qwen3\.[89]/, on: byEffort, off: NO_EFFORT },
        { models: /qwen3/, on: () => ({ reasoning_effort: 'default' }), off: NO_EFFORT },
      ],
      returnsReasoning: 'never',
      responseFormat: 'refused',
      maxTools: 128,
      lacks: ['frequencyPenalty', 'presencePenalty'],
      textOnly: /gpt-oss/,
      pdf: 'refused',
    },
  },
  mistral: {
    prefix: 'MISTRAL',
    baseUrl: 'https://api.mistral.ai/v1',
    models: ['mistral-large-latest', 'mistral-small-latest', 'mistral-medium-latest'],
    list: mistralList,
    quirks: {
      thinking: [
        { models: /mistral-large-(latest|[4-9])/, on: byEffort },
        {
          models: /mistral-(small-(latest|[4-9]|2[6-9])|medium-(latest|3[-.]5|2[6-9]))/,
          levels: ['high'],
          on: byEffort,
          off: NO_EFFORT,
        },
      ],
      returnsReasoning: 'parts',
      maxTools: 128,
      seedField: 'random_seed',
      refusesStreamOptions: true,
      nineCharacterCallIds: true,
      alternatingRoles: true,
      refusesUserAfterTool: true,
      pdf: 'document_url',
    },
  },
  openrouter: {
    prefix: 'OPENROUTER',
    baseUrl: 'https://openrouter.ai/api/v1',
    models: ['openrouter/auto'],
    list: openRouterList,
    quirks: {
      routes: true,
      thinking: [
        {
          levels: THINKING_LEVELS,
          on: (effort) => ({ reasoning: { effort } }),
          off: { reasoning: { enabled: false } },
        },
      ],
    },
  },
  xai: {
    prefix: 'XAI',
    baseUrl: 'https://api.x.ai/v1',
    models: ['grok-4.7'],
    quirks: {
      thinking: [
        { models: /grok-3-mini/, levels: ['low', 'high'], on: byEffort },
        { models: /grok-4\.3\b/, on: byEffort, off: NO_EFFORT },
        { models: /grok-(4\.[5-9]\b|[5-9])/, levels: ['low', 'medium', 'high', 'xhigh'], on: byEffort },
      ],
      refusesGif: true,
      pdf: 'refused',
    },
  },
  azure: {
    prefix: 'AZURE_OPENAI',
    addressAlias: 'AZURE_OPENAI_ENDPOINT',
    apiVariable: 'AZURE_OPENAI_API',
    basePath: '/openai/v1',
    api: 'responses',
    quirks: OPENAI_RULES,
  },
  ollama: {
    prefix: 'OLLAMA',
    addressAlias: 'OLLAMA_HOST',
    baseUrl: 'http://localhost:11434/v1',
    basePath: '/v1',
    selfHosted: true,
    list: ollamaList,
    quirks: {
      thinking: [{ on: byEffort, off: NO_EFFORT }],
      dropsReferences: true,
      lacks: ['parallelToolCalls'],
      refusesImageAddresses: true,
      refusesGif: true,
      returnsReasoning: 'reasoning',
      toolChoice: 'ignored',
      pdf: 'refused',
    },
  },
  vllm: {
    prefix: 'VLLM',
    baseUrl: 'http://localhost:8000/v1',
    basePath: '/v1',
    selfHosted: true,
    list: vllmList,
    quirks: { thinking: [BY_TEMPLATE], returnsReasoning: 'reasoning', alternatingRoles: true, pdf: 'refused' },
  },
  llamacpp: {
    prefix: 'LLAMACPP',
    baseUrl: 'http://localhost:8080/v1',
    basePath: '/v1',
    selfHosted: true,
    // It serves the one model that it was started with, under any name.
    models: ['default'],
    list: llamaCppList,
    quirks: { thinking: [BY_TEMPLATE], toolChoice: 'unnamed', alternatingRoles: true, pdf: 'refused' },
  },
  bedrock: {
    prefix: 'BEDROCK',
    keyAlias: 'AWS_BEARER_TOKEN_BEDROCK',
    apiVariable: 'BEDROCK_API',
    addressFrom: (env) => `https://bedrock-runtime.${textSetting(env, 'AWS_REGION') ?? 'us-east-1'}.amazonaws.com`,
    basePath: '/openai/v1',
    cloud: /^bedrock-.*\.(amazonaws\.com|api\.aws)$/,
    api: 'responses',
    models: ['global.anthropic.claude-opus-5-6'],
    quirks: { refusesImageAddresses: true },
  },
  foundry: {
    prefix: 'ANTHROPIC_FOUNDRY',
    addressFrom(env) {
      const name = textSetting(env, 'ANTHROPIC_FOUNDRY_RESOURCE');
      return name && `https://${name}.services.ai.azure.com`;
    },
    cloud: /\.services\.ai\.azure\.com$/,
    keyHeader: 'x-api-key',
    api: 'anthropic',
    // A deployment is named after its model unless someone chooses otherwise.
    models: ['claude-sonnet-5-6'],
    quirks: { onlyClaude: true },
  },
};

export const VENDORS: ReadonlyMap<string, Vendor> = new Map(Object.entries(rows));

/** The hosted vendor whose own address this is. */
export function vendorAt(url: URL): Vendor | undefined {
  return [...VENDORS.values()].find(({ baseUrl, selfHosted }) => {
    if (!baseUrl || selfHosted) return false;
    // Regional addresses, such as eu.api.openai.com, count too.
    return `.${url.hostname}`.endsWith(`.${new URL(baseUrl).hostname}`);
  });
}
