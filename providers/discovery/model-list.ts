import type { Dispatcher } from 'undici';
import { clock } from '../../src/support/clock.ts';
import { connectionFault } from '../../src/support/connection-faults.ts';
import { messageOf } from '../../src/support/errors.ts';
import { abortAfter } from '../../src/support/timers.ts';
import { credentialsFor } from '../credentials.ts';
import type { Endpoint } from '../endpoints.ts';
import type { ListedModel } from '../quirks.ts';
import { parseObject } from '../shared/loose-json.ts';
import type { AskProvider, ListReader } from './lists.ts';

const TIMEOUT_MS = 10_000;
const HOSTED_FRESH_MS = 60 * 60 * 1000;
const HOSTED_RETRY_MS = 60_000;
/** People pull a model, or restart its server, and then expect to see it. */
const SELF_HOSTED_FRESH_MS = 2000;

/** What a provider last said of its models. Reading it never waits, and a list that fails leaves the last one. */
export class ModelList {
  readonly #endpoint: Endpoint;
  readonly #dispatcher: Dispatcher;
  readonly #warn: (message: string) => void;
  #listed: readonly ListedModel[] = [];
  /** Put in order once, since every request without a model reads the first. */
  #names: string[] = [];
  #byName = new Map<string, ListedModel>();
  /** The listed models that have been called. */
  readonly #used = new Set<string>();
  /** It stays first, or pulling a model would change the default of conversations that are under way. */
  #first: string | undefined;
  #asking: Promise<void> | undefined;
  #freshUntil = -Infinity;
  #problem: string | undefined;

  constructor(endpoint: Endpoint, dispatcher: Dispatcher, warn: (message: string) => void) {
    this.#endpoint = endpoint;
    this.#dispatcher = dispatcher;
    this.#warn = warn;
  }

  /** The default first. */
  get names(): string[] {
    const { models: chosen, vendor } = this.#endpoint;
    return chosen ?? (this.#names.length > 0 ? this.#names : (vendor.models ?? []));
  }

  find(model: string): ListedModel | undefined {
    return this.#byName.get(model) ?? this.#byName.get('*');
  }

  refresh(): Promise<void> {
    const { list } = this.#endpoint.vendor;
    if (list && clock.monotonic() >= this.#freshUntil) this.#asking ??= this.#read(list);
    return this.#asking ?? Promise.resolve();
  }

  /** A local server may have loaded the model for this call, and only now know its window. */
  noteCall(model: string): void {
    const name = this.find(model)?.name;
    if (name && this.#endpoint.vendor.selfHosted && !this.#used.has(name)) {
      this.#used.add(name);
      this.#freshUntil = -Infinity;
    }
    void this.refresh();
  }

  async #read(list: ListReader): Promise<void> {
    const { name, vendor } = this.#endpoint;
    try {
      this.#listed = (await list(this.#ask, this.#listed)).filter((model) => model.name);
      const aliases = this.#listed.flatMap((model) => (model.aliases ?? []).map((alias) => [alias, model] as const));
      this.#byName = new Map([...aliases, ...this.#listed.map((model) => [model.name, model] as const)]);
      if (!this.#first || !this.find(this.#first)) this.#first = this.#listed[0]?.name;
      const leading = [...(vendor.models ?? []), ...(this.#first ? [this.#first] : [])].filter((one) => this.find(one));
      this.#names = [...new Set([...leading, ...this.#listed.map((model) => model.name)])];
      this.#problem = undefined;
    } catch (error) {
      const code = (error as { code?: string }).code?.match(/^[A-Z_]+$/)?.[0];
      const problem = connectionFault(error) ?? code ?? messageOf(error);
      if (problem !== this.#problem)
        this.#warn(`Provider ${name} did not list its models (${problem}). Chats do not need the list.`);
      this.#problem = problem;
    }
    const hostedMs = this.#problem ? HOSTED_RETRY_MS : HOSTED_FRESH_MS;
    this.#freshUntil = clock.monotonic() + (vendor.selfHosted ? SELF_HOSTED_FRESH_MS : hostedMs);
    this.#asking = undefined;
  }

  readonly #ask: AskProvider = async (path, body) => {
    const { url, api } = this.#endpoint;
    const { headers } = await credentialsFor(this.#endpoint, api);
    const address = new URL(url.origin + url.pathname.replace(/(\/v1)?\/*$/, '') + path);
    for (const [name, value] of url.searchParams) address.searchParams.set(name, value);
    const response = await this.#dispatcher.request({
      origin: address.origin,
      path: address.pathname + address.search,
      method: body ? 'POST' : 'GET',
      headers: {
        ...(api === 'anthropic' && { 'anthropic-version': '2026-10-21' }),
        ...(body && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: body && JSON.stringify(body),
      signal: abortAfter(TIMEOUT_MS),
    });
    const text = await response.body.text();
    if (response.statusCode !== 200) throw new Error(`it answered ${response.statusCode}`);
    return parseObject(text);
  };
}
