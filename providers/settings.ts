import { z } from 'zod';
import type { Env } from '../src/support/env.ts';
import { ConfigError } from '../src/support/errors.ts';
import { APIS, type Api } from './dialect.ts';

const ADDRESS_RULE = 'must be an http(s) address without a user name or password';
const KEY_RULE = 'must be printable ASCII, without spaces or line breaks';

const address = z.string().trim().refine(isAddress, ADDRESS_RULE);
const key = z
  .string()
  .trim()
  .regex(/^[!-~]*$/, KEY_RULE);
const api = z.enum(APIS, `must be one of ${APIS.join(', ')}`);
const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/)
  .refine((name) => !/^(connection|content-length|transfer-encoding|keep-alive|upgrade|expect)$/i.test(name));

/** One entry of the config file's `providers`. */
export const providerConfigSchema = z.strictObject({
  api: api.optional(),
  baseUrl: address.optional(),
  apiKey: key.optional(),
  headers: z.record(headerName, z.string().regex(/^[\t -~]*$/, 'must be printable ASCII on one line')).optional(),
  models: z.array(z.string().min(1)).optional(),
  toolCalling: z.enum(['native', 'prompt'], 'must be native or prompt').optional(),
});

export type ProviderConfig = z.input<typeof providerConfigSchema>;

function isAddress(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password;
}

/** The message names the setting and never its value, which may be a secret. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, setting: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => `${[setting, ...path].join('.')}: ${message}`);
  throw new ConfigError(faults.join('; '));
}

/** A blank variable counts as unset. */
const variable = (env: Env, name: string | undefined) => (name && env[name]?.trim()) || undefined;

function read<T>(schema: z.ZodType<T>, env: Env, name: string | undefined): T | undefined {
  const value = variable(env, name);
  return name && value ? checked(schema, value, name) : undefined;
}

export const readKey = (env: Env, name: string) => read(key, env, name);
export const readApi = (env: Env, name: string | undefined): Api | undefined => read(api, env, name);

export function readAddress(env: Env, name: string | undefined): string | undefined {
  const value = variable(env, name);
  // Ollama's own variable is usually a bare host, with or without a port.
  if (name === 'OLLAMA_HOST' && value && !value.includes('://')) {
    return checked(address, `http://${value}${/:\d+$/.test(value) ? '' : ':11434'}`, name);
  }
  return read(address, env, name);
}
