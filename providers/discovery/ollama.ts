import type { ListedModel } from '../quirks.ts';
import { asList, asObject, asText } from '../shared/loose-json.ts';
import { type AskProvider, asWindow, entriesOf, has, type ListReader } from './lists.ts';

interface Installed extends ListedModel {
  /** While this stays the same, the model need not be described again. */
  digest?: unknown;
  canChat?: boolean;
}

/** Ollama sizes a model's window as it loads it, so the true one is known only once the model has been used. */
export const ollamaList: ListReader = async (ask, before: readonly Installed[]) => {
  const installed = entriesOf((await ask('/api/tags')).models);
  const loaded = asList(asObject(await ask('/api/ps').catch(() => undefined)).models).map(asObject);
  const models: Installed[] = [];
  for (const { name, digest } of installed) {
    const known = before.find((model) => model.name === name && model.digest === digest && model.canChat);
    const model = known ?? { ...(await describe(ask, asText(name))), digest };
    const window = asWindow(loaded.find((one) => one.name === name)?.context_length);
    if (model.canChat !== false) models.push({ ...model, contextWindow: window ?? model.contextWindow });
  }
  return models;
};

async function describe(ask: AskProvider, name: string): Promise<Installed> {
  const { capabilities, parameters, model_info } = asObject(
    await ask('/api/show', { model: name }).catch(() => undefined),
  );
  const configured = Number(/^num_ctx\s+(\d+)/m.exec(asText(parameters))?.[1]);
  const trained = Object.entries(asObject(model_info)).find(([key]) => /^\w+\.context_length$/.test(key))?.[1];
  return {
    name,
    aliases: [name.replace(/:latest$/, '')],
    contextWindow: asWindow(configured) ?? asWindow(trained),
    canChat: has(capabilities, 'completion'),
    takesImages: has(capabilities, 'vision'),
    takesTools: has(capabilities, 'tools'),
    thinks: has(capabilities, 'thinking'),
  };
}
