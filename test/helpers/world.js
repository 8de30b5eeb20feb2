import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { Api } from './api.js';
import { emptyDatabase } from './database.js';
import { startScriptedProvider } from './scripted-provider.js';

/** A model of each dialect. */
export const MODELS = ['chat/m', 'responses/m', 'anthropic/m'];

/** `scope`, here and in other helpers, takes the function that cleans up, and decides when it runs. */
export function folder(files = {}, scope = onTestFinished) {
  const path = mkdtempSync(join(tmpdir(), 'stepstream-'));
  scope(() => rmSync(path, { recursive: true, force: true, maxRetries: 5 }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), content);
  }
  return path;
}

/** A scripted model. The test fails if it had to refuse a request, as a real API would have. */
export async function scriptedModel(script, scope = onTestFinished) {
  const model = await startScriptedProvider(script);
  scope(async () => {
    await model.close();
    expect(model.refusals).toEqual([]);
  });
  const apiKey = 'sk-test-0123456789';
  model.providers = {
    chat: { api: 'chat', baseUrl: `${model.url}/v1`, apiKey, models: ['m'] },
    responses: { api: 'responses', baseUrl: `${model.url}/v1`, apiKey, models: ['m'] },
    anthropic: { baseUrl: model.url, apiKey, models: ['m'] },
  };
  /** The nth request's body as text, for asking what the model was told. */
  model.sent = (n) => JSON.stringify(model.requests.at(n).body);
  return model;
}

export const BASE_ENV = { PORT: '0', DEFAULT_MODEL: 'chat/m', RATE_LIMIT_PER_MINUTE: '0', SHUTDOWN_GRACE_MS: '0' };

/** A server in this process, on a socket of its own. */
export async function serve(model, { env, providers, ...config } = {}) {
  // Loaded here, so that tests which only start processes do not pay for it.
  const { createServer } = await import('../../app/index.ts');
  const server = await createServer({
    env: { ...BASE_ENV, LOG_LEVEL: 'silent', DATABASE_URL: env?.DATABASE_URL ?? (await emptyDatabase()), ...env },
    providers: { ...model.providers, ...providers },
    ...config,
  });
  onTestFinished(() => server.close());
  return Object.assign(new Api(await server.listen()), { close: () => server.close() });
}

export async function world(script, options) {
  const model = await scriptedModel(script);
  return { model, api: await serve(model, options) };
}

/** A scripted model that is asked for its calls in words. */
export async function promptModel(script) {
  const model = await scriptedModel(script);
  for (const entry of Object.values(model.providers)) entry.toolCalling = 'prompt';
  return model;
}
