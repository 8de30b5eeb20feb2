import type { Provider } from '../src/model/provider.ts';
import type { Env } from '../src/support/env.ts';
import { demoProvider } from './demo.ts';
import { resolveEndpoints } from './endpoints.ts';
import { createDispatcher } from './http/dispatcher.ts';
import { withPromptTools } from './prompt-tools/index.ts';
import { createRemoteProvider } from './remote-provider.ts';
import type { ProviderConfig } from './settings.ts';

export { type ProviderConfig, providerConfigSchema } from './settings.ts';

/** The first provider is the default, and `demo` is always last. Throws a `ConfigError` for a wrong setting. */
export function createProviders(
  env: Env,
  config: Record<string, ProviderConfig>,
): { providers: Provider[]; close(): Promise<void> } {
  const endpoints = resolveEndpoints(env, config);
  if (endpoints.length === 0) return { providers: [demoProvider], close: async () => {} };

  const dispatcher = createDispatcher(env);
  const remote = endpoints.map((endpoint) => {
    const provider = createRemoteProvider(endpoint, dispatcher);
    return endpoint.toolCalling === 'prompt' ? withPromptTools(provider) : provider;
  });
  return { providers: [...remote, demoProvider], close: () => dispatcher.destroy() };
}
