import { Refusal } from '../protocol/refusal.ts';
import { quote } from '../support/text.ts';
import type { Provider } from './provider.ts';

export interface Model {
  /** `provider/model`. */
  id: string;
  provider: Provider;
  name: string;
}

/** Turns the names that callers give into providers. */
export class ModelCatalog {
  private readonly providers: Map<string, Provider>;
  private readonly defaultProvider: Provider | undefined;
  readonly defaultModel: string | undefined;

  constructor(providers: Provider[], defaults: { provider: Provider | undefined; model: string | undefined }) {
    this.providers = new Map(providers.map((provider) => [provider.name, provider]));
    this.defaultProvider = defaults.provider;
    this.defaultModel = defaults.model && this.resolve(defaults.model).id;
  }

  /** Only a name that starts with a configured provider. */
  find(id: string): Model | undefined {
    const slash = id.indexOf('/');
    const provider = slash > 0 ? this.providers.get(id.slice(0, slash)) : undefined;
    return provider && { id, provider, name: id.slice(slash + 1) };
  }

  resolve(name = this.defaultModel): Model {
    if (name === undefined) throw new Refusal('unknown_model', 'Give a model: this server has no DEFAULT_MODEL.');
    const model = this.find(name) ?? (this.defaultProvider && this.find(`${this.defaultProvider.name}/${name}`));
    if (model?.name) return model;
    const providers = [...this.providers.keys()].join(', ');
    throw new Refusal(
      'unknown_model',
      `No provider serves the model ${quote(name)}. Write it as provider/model; this server has: ${providers}.`,
    );
  }

  list(): string[] {
    const listed = [...this.providers.values()].flatMap(({ name, models }) =>
      models.map((model) => `${name}/${model}`),
    );
    return [...new Set(this.defaultModel ? [this.defaultModel, ...listed] : listed)];
  }
}
