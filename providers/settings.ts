import { z } from 'zod';
import type { Provider } from '../src/model/provider.ts';
import { explainIssue } from '../src/protocol/problems.ts';
import { deliveryFault, unquoted } from '../src/support/as-delivered.ts';
import { type Env, textSetting } from '../src/support/env.ts';
import { ConfigError } from '../src/support/errors.ts';
import { isWebUrl } from '../src/support/urls.ts';
import { APIS, type Api } from './dialect.ts';

const ADDRESS_RULE = 'must be an http(s) address without a user name or password';
const KEY_RULE = 'must be printable ASCII, without spaces or line breaks';

/** The config file often passes a variable on. */
const delivered = z
  .string()
  .overwrite(unquoted)
  .refine((text) => !deliveryFault(text), { error: ({ input }) => deliveryFault(String(input)), abort: true });

const address = delivered.refine(isAddress, ADDRESS_RULE);
export const keySchema = delivered.regex(/^[!-~]*$/, KEY_RULE);
const api = z.enum(APIS, `must be one of ${APIS.join(', ')}`);
const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/)
  .refine((name) => !/^(connection|content-length|transfer-encoding|keep-alive|upgrade|expect)$/i.test(name));

export const headersSchema = z.record(
  headerName,
  z.string().regex(/^[\t -~]*$/, 'must be printable ASCII on one line'),
);

const toolCalling = z.enum(['native', 'prompt'], 'must be native or prompt').optional();
const models = z.array(z.string().min(1)).optional();

type Asked<Value> = Value | (() => Value | Promise<Value>);

/** The value itself, or a function that is asked for it before each call. */
function asked<Value>(schema: z.ZodType<Value, Value>) {
  return z
    .custom<Asked<Value>>()
    .transform(
      (value, context): Asked<Value> => (typeof value === 'function' ? value : within(schema, value, context)),
    );
}

/** Reports the faults of the one schema that was meant, where a union would report those of all. */
function within<Value>(schema: z.ZodType<Value>, value: unknown, context: z.RefinementCtx): Value {
  const result = schema.safeParse(value, { error: explainIssue });
  for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue });
  return result.success ? result.data : z.NEVER;
}

const endpointSchema = z.strictObject({
  api: api.optional(),
  baseUrl: address.optional(),
  apiKey: asked(keySchema).optional(),
  headers: asked(headersSchema).optional(),
  models,
  toolCalling,
});

const aiSdkSchema = z.strictObject({
  aiSdk: z.custom<(model: string) => unknown>(
    (value) => typeof value === 'function',
    "must be a function from a model's name to an AI SDK language model",
  ),
  models,
  toolCalling,
});

export type EndpointConfig = z.input<typeof endpointSchema>;
export type AiSdkConfig = z.input<typeof aiSdkSchema>;
/** Its name is its key in `providers`. */
export type OwnProvider = Pick<Provider, 'call'> & Partial<Provider>;

/** One entry of the config file's `providers`. */
export type ProviderConfig = EndpointConfig | AiSdkConfig | OwnProvider;

export const providerConfigSchema = z.custom<ProviderConfig>().transform((entry, context): ProviderConfig => {
  if (typeof entry !== 'object' || entry === null) return within(endpointSchema, entry, context);
  if ('aiSdk' in entry) return within(aiSdkSchema, entry, context);
  if (!('call' in entry)) return within(endpointSchema, entry, context);
  within(z.object({ call: z.function(), models }), entry, context);
  // The object itself, since its methods may need their `this`.
  return entry;
});

function isAddress(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  return isWebUrl(url) && !url.username && !url.password;
}

/** The message names the setting and never its value, which may be a secret. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, setting: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => `${[setting, ...path].join('.')}: ${message}`);
  throw new ConfigError(faults.join('; '));
}

const variable = (env: Env, name: string | undefined) => (name ? textSetting(env, name) : undefined);

function read<T>(schema: z.ZodType<T>, env: Env, name: string | undefined): T | undefined {
  const value = variable(env, name);
  return name && value ? checked(schema, value, name) : undefined;
}

export const readKey = (env: Env, name: string | undefined) => read(keySchema, env, name);
export const checkedAddress = (value: string | undefined, setting: string) => value && checked(address, value, setting);
export const readApi = (env: Env, name: string | undefined): Api | undefined =>
  read(z.string().toLowerCase().pipe(api), env, name);

export function readAddress(env: Env, name: string | undefined): string | undefined {
  const value = variable(env, name);
  if (name === 'OLLAMA_HOST' && value === 'ollama.com') return 'https://ollama.com';
  // Ollama's own variable is usually a bare host, with or without a port.
  if (name === 'OLLAMA_HOST' && value && !value.includes('://')) {
    return checked(address, `http://${value}${/:\d+$/.test(value) ? '' : ':11434'}`, name);
  }
  return read(address, env, name);
}
