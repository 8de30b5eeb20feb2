import { ownProvider } from '../providers/own-provider.ts';
import type { OwnProvider } from '../providers/settings.ts';
import { VENDORS } from '../providers/vendors.ts';
import { ConfigError } from '../src/support/errors.ts';
import { ENGINE_DEFAULTS, engineFor } from './engine/index.ts';
import type { Engine } from './engine/types.ts';
import { startRuntime } from './runtime.ts';
import { type Options, setupOf } from './setup.ts';

export { type Script, type ScriptedModel, scriptedModel, type Turn } from '../providers/scripted.ts';

export interface TestOptions extends Options {
  /** Answers in place of every model that a request or an agent names. */
  model: OwnProvider;
}

const TEST_DEFAULTS = { DATABASE_URL: 'sqlite::memory:', PROVIDER_RETRIES: '0', SHUTDOWN_GRACE_MS: '0' };

/** An engine in memory that reads no environment, reaches no provider, and need not be closed. */
export async function testEngine({ model, providers = {}, env, ...config }: TestOptions): Promise<Engine> {
  if (typeof model?.call !== 'function') throw new ConfigError('options: model must be a scriptedModel(turns).');
  const setup = setupOf({ ...config, env: { ...ENGINE_DEFAULTS, ...TEST_DEFAULTS, ...env } });
  // Under their own names, so that roles, prices and `done.model` go by the same ids as in production.
  const names = new Set(['test', ...Object.keys(providers), ...VENDORS.keys(), 'demo']);
  const standIns = [...names].map((name) => {
    const provider = ownProvider(name, model, console.error);
    return name === 'test' ? provider : { ...provider, models: [] };
  });
  return engineFor(await startRuntime(setup, { standIns, holdsProcess: false }));
}
