import type { Dispatcher } from 'undici';
import type { Provider } from '../src/model/provider.ts';
import type { Env } from '../src/support/env.ts';
import { ConfigError } from '../src/support/errors.ts';
import { aiSdkProvider } from './ai-sdk/index.ts';
import { demoProvider } from './demo.ts';
import { resolveEndpoint, vendorsIn } from './endpoints.ts';
import { ownProvider } from './own-provider.ts';
import { withPromptTools } from './prompt-tools/index.ts';
import { RemoteProvider } from './remote-provider.ts';
import { checked, type ProviderConfig, providerConfigSchema } from './settings.ts';

export { type ProviderConfig, providerConfigSchema } from './settings.ts';

/**
 * Those of the config file in its order, then those that a variable switches on, then `demo`. The first is the default.
 * Throws a `ConfigError` for a wrong setting.
 */
export function createProviders(
  env: Env,
  config: Record<string, ProviderConfig>,
  dispatcher: Dispatcher,
  warn: (message: string, cause?: unknown) => void = () => {},
): { providers: Provider[]; addresses: ReadonlyMap<string, URL> } {
  const addresses = new Map<string, URL>();

  function create(name: string, given: ProviderConfig = {}): Provider {
    if (name === 'demo') throw new ConfigError('providers.demo: this name is taken by the built-in demo provider');
    if (!/^[\w.-]+$/.test(name))
      throw new ConfigError(`providers.${name}: a name has only letters, digits, _, . and -`);
    const entry = checked(providerConfigSchema, given, `providers.${name}`);
    if ('call' in entry) return ownProvider(name, entry, warn);
    const asked = (provider: Provider) => (entry.toolCalling === 'prompt' ? withPromptTools(provider) : provider);
    if ('aiSdk' in entry) return asked(aiSdkProvider(name, entry));
    const endpoint = resolveEndpoint(name, entry, env);
    addresses.set(name, endpoint.url);
    return asked(new RemoteProvider(endpoint, dispatcher, warn));
  }

  const names = new Set([...Object.keys(config), ...vendorsIn(env)]);
  const providers = [...names].map((name) => create(name, config[name]));
  return { providers: [...providers, demoProvider], addresses };
}
