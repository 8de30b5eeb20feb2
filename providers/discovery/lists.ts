import { THINKING_LEVELS } from '../../src/protocol/chat-request.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { ListedModel } from '../quirks.ts';
import { asCount, asList, asObject, asText } from '../shared/loose-json.ts';

/** Gets JSON from a path of the provider's. With a body, it posts. */
export type AskProvider = (path: string, body?: JsonObject) => Promise<Readonly<JsonObject>>;

/** Gives a provider's chat models, or throws. Its paths start where the base URL, less any `/v1`, ends. */
export type ListReader = (ask: AskProvider, before: readonly ListedModel[]) => Promise<ListedModel[]>;

/** The same floor as the config's. A smaller window is taken for a mistake. */
const SMALLEST_WINDOW = 512;

export function asWindow(value: unknown): number | undefined {
  return (asCount(value) ?? 0) >= SMALLEST_WINDOW ? asCount(value) : undefined;
}

const asFlag = (value: unknown) => (typeof value === 'boolean' ? value : undefined);
const isSupported = (capability: unknown) => asFlag(asObject(capability).supported);
/** `undefined` where the list is missing, and so says nothing. */
export const has = (list: unknown, item: string) =>
  Array.isArray(list) && list.length > 0 ? list.includes(item) : undefined;

export function entriesOf(list: unknown): Readonly<JsonObject>[] {
  if (!Array.isArray(list)) throw new Error('its answer has no list of models');
  return list.map(asObject);
}

export const anthropicList: ListReader = async (ask) =>
  entriesOf((await ask('/v1/models?limit=1000')).data)
    .filter(({ lifecycle }) => lifecycle !== 'retired')
    .map((model) => {
      const { thinking, effort, image_input, pdf_input } = asObject(model.capabilities);
      const types = Object.entries(asObject(asObject(thinking).types)).flatMap(([type, one]) =>
        isSupported(one) ? type : [],
      );
      const levels = THINKING_LEVELS.filter((level) => isSupported(asObject(effort)[level]));
      const name = asText(model.id);
      return {
        name,
        aliases: [name.replace(/-\d{8}$/, '')],
        contextWindow: asWindow(model.max_input_tokens),
        maxOutput: asWindow(model.max_tokens),
        takesImages: isSupported(image_input),
        takesPdf: isSupported(pdf_input),
        thinks: isSupported(thinking),
        thinkingTypes: types.length > 0 ? types : undefined,
        levels: levels.length > 0 ? levels : undefined,
      };
    });

export const openRouterList: ListReader = async (ask) =>
  entriesOf((await ask('/v1/models')).data)
    .filter(({ architecture }) => has(asObject(architecture).output_modalities, 'text') !== false)
    .map((model) => {
      const name = asText(model.id);
      // Its routers choose a model for each request.
      if (name.startsWith('openrouter/')) return { name };
      const reasoning = asObject(model.reasoning);
      const levels = THINKING_LEVELS.filter((level) => has(reasoning.supported_efforts, level));
      return {
        name,
        contextWindow: asWindow(model.context_length),
        takesImages: has(asObject(model.architecture).input_modalities, 'image'),
        takesTools: has(model.supported_parameters, 'tools'),
        thinks: reasoning.mandatory ? 'always' : undefined,
        levels: levels.length > 0 ? levels : undefined,
      };
    });

export const mistralList: ListReader = async (ask) =>
  entriesOf((await ask('/v1/models')).data)
    .filter(({ capabilities }) => asObject(capabilities).completion_chat !== false)
    .map((model) => ({
      name: asText(model.id),
      aliases: asList(model.aliases).map(asText),
      contextWindow: asWindow(model.max_context_length),
      takesImages: asFlag(asObject(model.capabilities).vision),
      takesTools: asFlag(asObject(model.capabilities).function_calling),
    }));

/** Groq lists its speech models and classifiers too, and does not say which they are. */
export const groqList: ListReader = async (ask) =>
  entriesOf((await ask('/v1/models')).data)
    .filter(({ id, active }) => active !== false && !/whisper|tts|orpheus|prompt-guard/.test(asText(id)))
    .map((model) => ({ name: asText(model.id), contextWindow: asWindow(model.context_window) }));

export const vllmList: ListReader = async (ask) =>
  entriesOf((await ask('/v1/models')).data).map((model) => ({
    name: asText(model.id),
    contextWindow: asWindow(model.max_model_len),
  }));

/** With one model, llama.cpp answers to any name, and `/props` describes that model. */
export const llamaCppList: ListReader = async (ask) => {
  const models = entriesOf((await ask('/v1/models')).data);
  const isSingle = models.length === 1;
  const props = asObject(isSingle && (await ask('/props').catch(() => undefined)));
  return models.map((model) => ({
    name: asText(model.id),
    aliases: isSingle ? ['*'] : [],
    contextWindow: asWindow(asObject(props.default_generation_settings).n_ctx ?? asObject(model.meta).n_ctx),
    takesImages: asFlag(asObject(props.modalities).vision),
  }));
};
