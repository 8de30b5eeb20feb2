import type { Provider } from '../src/model/provider.ts';
import { demoProvider } from './demo.ts';
import { resolveEndpoints } from './endpoints.ts';
import { createDispatcher } from './http/dispatcher.ts';
import { createRemoteProvider } from './remote-provider.ts';
import type { Env, ProviderConfig } from './settings.ts';

export { type ProviderConfig, providerConfigSchema } from './settings.ts';

/** The first provider is the default, and `demo` is always last. Throws a `ConfigError` for a wrong setting. */
export function createProviders(
  env: Env,
  config: Record<string, ProviderConfig>,
): { providers: Provider[]; close(): Promise<void> } {
  const endpoints = resolveEndpoints(env, config);
  if (endpoints.length === 0) return { providers: [demoProvider], close: async () => {} };

  const dispatcher = createDispatcher(env);
  return {
    providers: [...endpoints.map((endpoint) => createRemoteProvider(endpoint, dispatcher)), demoProvider],
    close: () => dispatcher.destroy(),
  };
}
