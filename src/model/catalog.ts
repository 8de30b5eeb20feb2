import { Refusal } from '../protocol/refusal.ts';
import { matcher, quote } from '../support/text.ts';
import type { Provider, TokenCounts } from './provider.ts';

/** What the operator knows of a model. */
export interface ModelFacts {
  contextWindow?: number;
  /** Per million tokens. Cached input costs as much as other input unless it has a price of its own. */
  price?: { input: number; output: number; cachedInput?: number };
}

export interface Model extends ModelFacts {
  /** `provider/model`. */
  id: string;
  provider: Provider;
  name: string;
}

export function costOf({ price }: Model, { prompt, completion, cached = 0 }: TokenCounts): number | undefined {
  if (!price) return undefined;
  return (
    ((prompt - cached) * price.input + cached * (price.cachedInput ?? price.input) + completion * price.output) / 1e6
  );
}

/** Turns the names that callers give into providers. */
export class ModelCatalog {
  readonly #providers: Map<string, Provider>;
  readonly #defaultProvider: Provider | undefined;
  readonly #facts: { matches(id: string): boolean; facts: ModelFacts }[];
  readonly defaultModel: string | undefined;

  constructor(
    providers: Provider[],
    defaults: { provider: Provider | undefined; model: string | undefined },
    facts: Record<string, ModelFacts>,
  ) {
    this.#facts = Object.entries(facts).map(([pattern, known]) => ({ matches: matcher(pattern), facts: known }));
    this.#providers = new Map(providers.map((provider) => [provider.name, provider]));
    this.#defaultProvider = defaults.provider;
    this.defaultModel = defaults.model && this.resolve(defaults.model).id;
  }

  /** Only a name that starts with a configured provider. */
  find(id: string): Model | undefined {
    const slash = id.indexOf('/');
    const provider = slash > 0 ? this.#providers.get(id.slice(0, slash)) : undefined;
    if (!provider) return undefined;
    const name = id.slice(slash + 1);
    const facts = this.#facts.filter(({ matches }) => matches(id)).map((entry) => entry.facts);
    return Object.assign({ id, provider, name, contextWindow: provider.contextWindow?.(name) }, ...facts);
  }

  resolve(name = this.defaultModel): Model {
    if (name === undefined) throw new Refusal('unknown_model', 'Give a model: this server has no DEFAULT_MODEL.');
    const model = this.find(name) ?? (this.#defaultProvider && this.find(`${this.#defaultProvider.name}/${name}`));
    if (model?.name) return model;
    const providers = [...this.#providers.keys()].join(', ');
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
}
