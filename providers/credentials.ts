import type { z } from 'zod';
import { ProviderError } from '../src/model/provider.ts';
import { errorName } from '../src/support/errors.ts';
import { finishesWithin } from '../src/support/timers.ts';
import type { Api } from './dialect.ts';
import type { Endpoint } from './endpoints.ts';
import { headersSchema, keySchema } from './settings.ts';

const FUNCTION_TIMEOUT_MS = 10_000;
const IS_TOKEN = /^eyJ[\w-]+\.[\w-]+\.[\w-]+$/;

export interface Credentials {
  /** In lower case. */
  headers: Record<string, string>;
  /** What no message may quote. */
  secrets: string[];
}

/** For one call. Where the key or the headers are functions, they are asked now. */
export async function credentialsFor({ apiKey, headers, url, name, vendor }: Endpoint, api: Api): Promise<Credentials> {
  const key = typeof apiKey === 'function' ? await ask(apiKey, keySchema.min(1), `providers.${name}.apiKey`) : apiKey;
  const own = typeof headers === 'function' ? await ask(headers, headersSchema, `providers.${name}.headers`) : headers;
  const all: Credentials['headers'] = {};
  if (key && vendor.keyHeader && api === 'anthropic' && !IS_TOKEN.test(key)) all[vendor.keyHeader] = key;
  else if (key) all.authorization = `Bearer ${key}`;
  for (const [header, value] of Object.entries(own ?? {})) all[header.toLowerCase()] = value.trim();

  const values = [...Object.values(own ?? {}), ...url.searchParams.values()].flatMap((value) => value.split(' '));
  // Hiding very short values would only riddle ordinary words.
  const secrets = [...(key && key.length >= 4 ? [key] : []), ...values.filter((value) => value.length >= 8)];
  return { headers: all, secrets };
}

/** Neither what the function returned nor the message of what it threw is passed on: either may hold a key. */
async function ask<Value>(source: () => unknown, schema: z.ZodType<Value>, setting: string): Promise<Value> {
  const fail = (how: string) =>
    new ProviderError('provider_auth', `could not be called: the function at ${setting} ${how}.`);
  const answer = (async () => source())().catch((error) => {
    throw fail(`threw ${errorName(error)}`);
  });
  if (!(await finishesWithin(answer, FUNCTION_TIMEOUT_MS)))
    throw fail(`gave no answer within ${FUNCTION_TIMEOUT_MS / 1000} s`);
  const result = schema.safeParse(await answer);
  if (result.success) return result.data;
  throw fail(`returned something that cannot be sent (${result.error.issues[0]?.message})`);
}
