import type { Env } from '../src/support/env.ts';
import { ConfigError } from '../src/support/errors.ts';
import type { Api } from './dialect.ts';
import type { Quirks } from './quirks.ts';
import { checked, type ProviderConfig, providerConfigSchema, readAddress, readApi, readKey } from './settings.ts';
import { VENDORS, type Vendor, vendorAt } from './vendors.ts';

/** Everything needed to reach one provider. */
export interface Endpoint {
  name: string;
  api: Api;
  url: URL;
  apiKey: string | undefined;
  /** Where the operator sets the key, for error messages. */
  keySetting: string;
  headers: Record<string, string>;
  models: string[];
  toolCalling: 'native' | 'prompt';
  quirks: Quirks;
}

/** Those of the config file in its order, then those that a variable switches on. */
export function resolveEndpoints(env: Env, config: Record<string, ProviderConfig>): Endpoint[] {
  const configured = Object.entries(config).map(([name, entry]) => {
    if (name === 'demo') throw new ConfigError('providers.demo: this name is taken by the built-in demo provider');
    if (!/^[\w.-]+$/.test(name))
      throw new ConfigError(`providers.${name}: a name has only letters, digits, _, . and -`);
    return resolve(name, checked(providerConfigSchema, entry, `providers.${name}`), env);
  });
  const switchedOn = [...VENDORS]
    .filter(([name]) => !Object.hasOwn(config, name))
    .filter(([, vendor]) => {
      const { apiKey, baseUrl } = readVariables(vendor, env);
      return apiKey ?? baseUrl;
    });
  return [...configured, ...switchedOn.map(([name]) => resolve(name, {}, env))];
}

function readVariables({ prefix, addressAlias, apiVariable }: Vendor, env: Env): ProviderConfig {
  return {
    api: readApi(env, apiVariable),
    apiKey: readKey(env, `${prefix}_API_KEY`),
    baseUrl: readAddress(env, `${prefix}_BASE_URL`) ?? readAddress(env, addressAlias),
  };
}

function resolve(name: string, entry: ProviderConfig, env: Env): Endpoint {
  // Only the name selects variables, so a key never follows an address to another provider.
  const named = VENDORS.get(name);
  const variables = named ? readVariables(named, env) : {};

  const address = entry.baseUrl ?? variables.baseUrl ?? named?.baseUrl;
  if (!address && named) {
    throw new ConfigError(`Provider ${name} has no address: set ${named.addressAlias} or providers.${name}.baseUrl`);
  }
  if (!address) {
    throw new ConfigError(`providers.${name}.baseUrl is needed: the known names are ${[...VENDORS.keys()].join(', ')}`);
  }
  const url = new URL(address);
  if (url.pathname === '/' && named?.basePath) url.pathname = named.basePath;

  const host = vendorAt(url);
  const apiKey = entry.apiKey || variables.apiKey;
  const keySetting = named && !entry.apiKey ? `${named.prefix}_API_KEY` : `providers.${name}.apiKey`;
  if (host && !apiKey && !entry.headers) throw new ConfigError(`Provider ${name} has no key: set ${keySetting}`);

  // OPENAI_BASE_URL is how people reach any compatible server, so there the address decides the rules.
  const vendor = name === 'openai' ? host : (named ?? host);
  return {
    name,
    api: entry.api ?? variables.api ?? vendor?.api ?? 'chat',
    url,
    apiKey,
    keySetting,
    headers: entry.headers ?? {},
    models: entry.models ?? (vendor ?? named)?.models ?? [],
    toolCalling: entry.toolCalling ?? 'native',
    quirks: vendor?.quirks ?? { maxTools: named?.quirks.maxTools },
  };
}
