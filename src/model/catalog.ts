import { Refusal } from '../protocol/refusal.ts';
import type { JsonObject } from '../support/json.ts';
import { matcher, quote } from '../support/text.ts';
import { mergeOptions } from './options.ts';
import type { Price } from './price.ts';
import type { CacheHints, Provider } from './provider.ts';

/** What the operator knows of a model. */
export interface ModelFacts {
  contextWindow?: number;
  price?: Price;
  /** How long the vendor is asked to keep a prompt. By default that goes by whether a run can wait for a person. */
  cache?: CacheHints['lifetime'] | 'off';
  /** Merged into the vendor's request. */
  options?: JsonObject;
}

export interface Model extends ModelFacts {
  /** `provider/model`. */
  id: string;
  provider: Provider;
  name: string;
}

/** By agent, and there by provider. */
type AgentOptions = Record<string, { providerOptions?: Record<string, JsonObject> }>;

/** Turns the names that callers give into providers. */
export class ModelCatalog {
  readonly #providers: Map<string, Provider>;
  readonly #defaultProvider: Provider | undefined;
  readonly #namedDefault: string | undefined;
  readonly #facts: { matches(id: string): boolean; facts: ModelFacts }[];
  readonly #agents: AgentOptions;

  constructor(
    providers: Provider[],
    defaults: { provider: Provider | undefined; model: string | undefined },
    facts: Record<string, ModelFacts>,
    agents: AgentOptions = {},
  ) {
    this.#facts = Object.entries(facts).map(([pattern, known]) => ({ matches: matcher(pattern), facts: known }));
    this.#agents = agents;
    this.#providers = new Map(providers.map((provider) => [provider.name, provider]));
    this.#defaultProvider = defaults.provider;
    this.#namedDefault = defaults.model && this.resolve(defaults.model).id;
  }

  /** Unless the operator has named one, the first provider's first, which may not be known until it has been asked. */
  get defaultModel(): string | undefined {
    const [first] = this.#providers.values();
    return this.#namedDefault ?? (first?.models[0] && `${first.name}/${first.models[0]}`);
  }

  get providerNames(): string[] {
    return [...this.#providers.keys()];
  }

  /** Only a name that starts with a configured provider. */
  find(id: string, agent?: string): Model | undefined {
    const slash = id.indexOf('/');
    const provider = slash > 0 ? this.#providers.get(id.slice(0, slash)) : undefined;
    if (!provider) return undefined;
    const name = id.slice(slash + 1);
    const facts = this.#facts.filter(({ matches }) => matches(id)).map((entry) => entry.facts);
    const agentsOwn = agent === undefined ? undefined : this.#agents[agent]?.providerOptions?.[provider.name];
    const options = [...facts.map((known) => known.options), agentsOwn].reduce(mergeOptions);
    return Object.assign({ id, provider, name, contextWindow: provider.contextWindow?.(name) }, ...facts, { options });
  }

  resolve(name = this.defaultModel): Model {
    if (name === undefined) {
      void this.discover();
      throw new Refusal(
        'unknown_model',
        'Give a model: this server has no DEFAULT_MODEL, and its first provider has not listed any.',
      );
    }
    const model = this.find(name) ?? (this.#defaultProvider && this.find(`${this.#defaultProvider.name}/${name}`));
    if (model?.name) return model;
    const providers = this.providerNames.join(', ');
    throw new Refusal(
      'unknown_model',
      `No provider serves the model ${quote(name)}. Write it as provider/model; this server has: ${providers}.`,
    );
  }

  list(): string[] {
    const listed = [...this.#providers.values()].flatMap(({ name, models }) =>
      models.map((model) => `${name}/${model}`),
    );
    return [...new Set(this.defaultModel ? [this.defaultModel, ...listed] : listed)];
  }

  /** Has every provider whose list of models is old ask for it again. */
  async discover(): Promise<void> {
    await Promise.all([...this.#providers.values()].map((provider) => provider.discover?.()));
  }
}
