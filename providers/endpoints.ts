import type { Env } from '../src/support/env.ts';
import { ConfigError } from '../src/support/errors.ts';
import type { Api } from './dialect.ts';
import type { Quirks } from './quirks.ts';
import { checkedAddress, type EndpointConfig, readAddress, readApi, readKey } from './settings.ts';
import { VENDORS, type Vendor, vendorAt } from './vendors.ts';

/** Everything needed to reach one provider. */
export interface Endpoint extends Pick<EndpointConfig, 'apiKey' | 'headers'> {
  name: string;
  api: Api;
  /** The operator did not choose it, and a model may turn out to lack it. */
  apiIsOurs: boolean;
  /** It has both of OpenAI's APIs, of which only Responses takes hosted tools. */
  hostsOnResponses: boolean;
  url: URL;
  /** Where a cloud serves Claude, by Anthropic's API. */
  claudeUrl?: URL;
  /** Where the operator sets the key, for error messages. */
  keySetting: string;
  /** The operator's own choice of models to offer. */
  models?: string[];
  vendor: Pick<Vendor, 'models' | 'list' | 'selfHosted' | 'keyHeader'>;
  quirks: Quirks;
}

const CLAUDE_PATH = /\/anthropic(\/v1)?\/?$/;

/** The vendors that a variable switches on. */
export function vendorsIn(env: Env): string[] {
  return [...VENDORS].flatMap(([name, vendor]) => {
    const { apiKey, baseUrl } = readVariables(vendor, env);
    return (apiKey ?? baseUrl) ? name : [];
  });
}

function readVariables({ prefix, addressAlias, keyAlias, apiVariable }: Vendor, env: Env): EndpointConfig {
  return {
    api: readApi(env, apiVariable),
    apiKey: readKey(env, `${prefix}_API_KEY`) ?? readKey(env, keyAlias),
    baseUrl: readAddress(env, `${prefix}_BASE_URL`) ?? readAddress(env, addressAlias),
  };
}

export function resolveEndpoint(name: string, entry: EndpointConfig, env: Env): Endpoint {
  // Only the name selects variables, so a key never follows an address to another provider.
  const named = vendorNamed(name, entry);
  const variables = named ? readVariables(named, env) : {};
  const url = new URL(entry.baseUrl ?? variables.baseUrl ?? defaultAddress(name, named, env));
  const chosenApi = entry.api ?? variables.api;
  const claudeUrl = named?.cloud && claudeAddress(url);
  if (claudeUrl && CLAUDE_PATH.test(url.pathname)) url.pathname = '/';
  if (url.pathname === '/' && named?.basePath) url.pathname = named.basePath;

  const host = vendorAt(url);
  const apiKey = entry.apiKey || variables.apiKey;
  const keySetting =
    named && !entry.apiKey ? (named.keyAlias ?? `${named.prefix}_API_KEY`) : `providers.${name}.apiKey`;
  if ((host || named?.cloud?.test(url.hostname)) && !apiKey && !entry.headers)
    throw new ConfigError(`Provider ${name} has no key: set ${keySetting}`);

  // OPENAI_BASE_URL is how people reach any compatible server, so there the address decides the rules.
  const vendor = name === 'openai' ? host : (named ?? host);
  return {
    name,
    api: chosenApi ?? vendor?.api ?? 'chat',
    apiIsOurs: !chosenApi && !host,
    hostsOnResponses: (vendor ?? named)?.apiVariable !== undefined,
    url,
    claudeUrl,
    apiKey,
    keySetting,
    headers: entry.headers,
    models: entry.models,
    vendor: vendor ?? { models: named?.models },
    quirks: vendor?.quirks ?? { maxTools: named?.quirks.maxTools },
  };
}

/** People also give a cloud's name to a gateway in front of it, which has its own paths and speaks Chat Completions. */
function vendorNamed(name: string, { baseUrl }: EndpointConfig): Vendor | undefined {
  const vendor = VENDORS.get(name);
  if (!vendor?.cloud || !baseUrl) return vendor;
  const { hostname, pathname } = new URL(baseUrl);
  return CLAUDE_PATH.test(pathname) || (pathname === '/' && vendor.cloud.test(hostname)) ? vendor : undefined;
}

function defaultAddress(name: string, named: Vendor | undefined, env: Env): string {
  if (!named)
    throw new ConfigError(`providers.${name}.baseUrl is needed: the known names are ${[...VENDORS.keys()].join(', ')}`);
  const address = named.baseUrl ?? checkedAddress(named.addressFrom?.(env), `The address of ${name}`);
  if (address) return address;
  const variable = named.addressAlias ?? `${named.prefix}_BASE_URL`;
  throw new ConfigError(`Provider ${name} has no address: set ${variable} or providers.${name}.baseUrl`);
}

function claudeAddress(url: URL): URL {
  const address = new URL(url);
  if (!CLAUDE_PATH.test(url.pathname)) address.pathname = '/anthropic';
  return address;
}
