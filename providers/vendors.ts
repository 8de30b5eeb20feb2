import type { Api } from './dialect.ts';
import type { Effort, Quirks, ThinkingRule } from './quirks.ts';

export interface Vendor {
  /** Its variables are this with `_API_KEY` and `_BASE_URL`. Either switches it on. */
  prefix: string;
  /** The vendor's own name for the address variable. */
  addressAlias?: string;
  /** The variable that picks the dialect, where the vendor has several. */
  apiVariable?: string;
  baseUrl?: string;
  /** Added to an address that has no path. */
  basePath?: string;
  selfHosted?: boolean;
  api?: Api;
  models?: string[];
  quirks: Quirks;
}

const byEffort = (effort: Effort) => ({ reasoning_effort: effort });
const NO_EFFORT = { reasoning_effort: 'none' };
const BY_TEMPLATE: ThinkingRule = {
  on: (effort) => ({ chat_template_kwargs: { enable_thinking: true, reasoning_effort: effort } }),
  off: { chat_template_kwargs: { enable_thinking: false } },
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
      maxTools: 128,
      maxTokensField: 'max_completion_tokens',
      responseFormat: 'openai',
      contextWindows: [
        [/^gpt-(6\.2-sol|5\.4)$/, 922_000],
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
    quirks: {
      contextWindows: [
        [/^claude-[a-z]+-5-5(?!\d)/, 1_000_000],
        [/^claude-(haiku|sonnet)-4-5(?!\d)/, 200_000],
      ],
    },
  },
  gemini: {
    prefix: 'GEMINI',
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
    models: ['gemini-flash-latest', 'gemini-pro-latest'],
    quirks: {
      thinking: [{ models: /2\.5-flash/, on: byEffort, off: NO_EFFORT }, { models: /-(1\.5|2\.0)-/ }, { on: byEffort }],
      returnsReasoning: 'never',
      placeholderSignature: 'skip_thought_signature_validator',
      plainSchemas: true,
      contextWindows: [[/^gemini-2\.5-(pro|flash)$/, 1_048_576]],
      pdf: 'image_url',
    },
  },
  deepseek: {
    prefix: 'DEEPSEEK',
    baseUrl: 'https://api.deepseek.com',
    models: ['deepseek-v4-flash'],
    quirks: {
      thinking: [{ on: () => ({ thinking: { type: 'enabled' } }), off: { thinking: { type: 'disabled' } } }],
      rigidWhileThinking: true,
      returnsReasoning: 'required',
      responseFormat: 'refused',
      maxTools: 128,
      alternatingRoles: true,
      refusesImages: true,
      pdf: 'refused',
    },
  },
  groq: {
    prefix: 'GROQ',
    baseUrl: 'https://api.groq.com/openai/v1',
    models: ['openai/gpt-oss-120b'],
    quirks: {
      thinking: [
        { models: /gpt-oss/, on: byEffort },
        { models: /qwen3/, on: () => ({ reasoning_effort: 'default' }), off: NO_EFFORT },
      ],
      returnsReasoning: 'never',
      responseFormat: 'refused',
      maxTools: 128,
      pdf: 'refused',
    },
  },
  mistral: {
    prefix: 'MISTRAL',
    baseUrl: 'https://api.mistral.ai/v1',
    models: ['mistral-large-latest', 'mistral-small-latest', 'magistral-medium-latest'],
    quirks: {
      thinking: [],
      returnsReasoning: 'never',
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
    quirks: { thinking: [{ on: (effort) => ({ reasoning: { effort } }), off: { reasoning: { enabled: false } } }] },
  },
  xai: {
    prefix: 'XAI',
    baseUrl: 'https://api.x.ai/v1',
    models: ['grok-4'],
    quirks: {
      thinking: [{ models: /grok-3-mini/, on: (effort) => byEffort(effort === 'low' ? 'low' : 'high') }],
      pdf: 'refused',
    },
  },
  azure: {
    prefix: 'AZURE_OPENAI',
    addressAlias: 'AZURE_OPENAI_ENDPOINT',
    apiVariable: 'AZURE_OPENAI_API',
    basePath: '/openai/v1',
    quirks: { maxTools: 128, maxTokensField: 'max_completion_tokens', responseFormat: 'openai' },
  },
  ollama: {
    prefix: 'OLLAMA',
    addressAlias: 'OLLAMA_HOST',
    baseUrl: 'http://localhost:11434/v1',
    basePath: '/v1',
    selfHosted: true,
    quirks: {
      thinking: [{ on: byEffort, off: NO_EFFORT }],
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
    quirks: { thinking: [BY_TEMPLATE], returnsReasoning: 'reasoning', alternatingRoles: true, pdf: 'refused' },
  },
  llamacpp: {
    prefix: 'LLAMACPP',
    baseUrl: 'http://localhost:8080/v1',
    basePath: '/v1',
    selfHosted: true,
    // It serves the one model that it was started with, under any name.
    models: ['default'],
    quirks: { thinking: [BY_TEMPLATE], toolChoice: 'unnamed', alternatingRoles: true, pdf: 'refused' },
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
