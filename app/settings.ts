import { z } from 'zod';
import type { AuthSettings } from '../routes/credentials.ts';
import { streamModeSchema } from '../src/protocol/chat-request.ts';
import { describeIssues } from '../src/protocol/problems.ts';
import { deliveryFault, unquoted } from '../src/support/as-delivered.ts';
import { type Env, textSetting } from '../src/support/env.ts';
import { ConfigError } from '../src/support/errors.ts';
import { defaultMemoryLimit, MEGABYTE } from '../src/support/memory.ts';
import { MAX_TIMER_MS } from '../src/support/timers.ts';

const DAY_MS = 86_400_000;
const CENTURY_MS = 36_500 * DAY_MS;

function whole(min: number, max: number) {
  const error = ({ input }: { input: unknown }) => `must be a whole number from ${min} to ${max}, not "${input}"`;
  return z
    .string()
    .refine((text) => /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max, { error })
    .transform(Number);
}

const itemsOf = (text: string) => text.split(',').map(unquoted).filter(Boolean);
const list = z.string().transform(itemsOf);
const anyCase = z.string().toLowerCase();

/** The whole text counts too, for the one name that has a comma in it. */
const claimValues = z.string().transform((text) => [...new Set([text, ...itemsOf(text)])]);

const logLevel = anyCase
  .overwrite((level) => level.replace(/^warning$/, 'warn'))
  .pipe(z.enum(['silent', 'fatal', 'error', 'warn', 'info', 'debug', 'trace']));

const origin = z.string().transform((text, context) => {
  if (text === '*') return text;
  const url = /^[a-z][\w+.-]*:\/\/[^/*]+\/?$/i.test(text) ? URL.parse(text) : null;
  if (url) return `${url.protocol}//${url.host}`;
  context.addIssue(`"${text}" is not an origin such as https://app.example`);
  return z.NEVER;
});

const apiKey = z.string().transform((text, context) => {
  const [owner = '', key = ''] = /^([^:]*):(.*)$/s.exec(text)?.slice(1).map(unquoted) ?? [];
  const fault = deliveryFault(owner) ?? deliveryFault(key);
  if (!fault && /^[^/]{1,100}$/.test(owner) && /^[!-~]+$/.test(key)) return { owner, key };
  context.addIssue(fault ?? 'must be owner:key, with no / in the owner and no space in the key');
  return z.NEVER;
});

export const settingsSchema = z.object({
  HOST: z.string().default('127.0.0.1'),
  PORT: whole(0, 65_535).default(3000),
  DEFAULT_MODEL: z.string().optional(),
  DATABASE_URL: z
    .string()
    .regex(/^(sqlite:|postgres(ql)?:\/\/)./, 'must be sqlite:PATH, sqlite::memory: or postgres://…')
    .default('sqlite:data/stepstream.db'),
  DATABASE_WAIT_MS: whole(0, MAX_TIMER_MS).default(30_000),
  BUILTIN_TOOLS: anyCase.pipe(list).default(['calculator', 'current_time']),
  CORS_ORIGINS: list.pipe(z.array(origin)).default([]),
  CHAT_PAGE: z.stringbool().default(true),
  STREAM_MODE: anyCase.pipe(streamModeSchema).default('delta'),
  HEARTBEAT_MS: whole(10, MAX_TIMER_MS).default(15_000),
  STALL_TIMEOUT_MS: whole(10, MAX_TIMER_MS).default(300_000),
  LEASE_MS: whole(100, MAX_TIMER_MS).default(10_000),
  PROVIDER_RETRIES: whole(0, 20).default(2),
  MAX_ANSWER_CHARS: whole(1000, 100_000_000).default(4_000_000),
  MAX_PARALLEL_TOOLS: whole(1, 1000).default(8),
  API_KEYS: list.pipe(z.array(apiKey).min(1, 'must be owner:key,owner:key')).default([]),
  JWT_SECRET: z.string().optional(),
  JWT_JWKS_URL: z.url({ protocol: /^https?$/, error: 'must be an http(s) address' }).optional(),
  JWT_ISSUER: claimValues.optional(),
  JWT_AUDIENCE: claimValues.optional(),
  JWT_AUDIENCE_CLAIM: z.string().default('aud'),
  JWT_ROLES_CLAIM: z.string().default('roles'),
  ALLOW_UNAUTHENTICATED: z.stringbool().default(false),
  RATE_LIMIT_PER_MINUTE: whole(0, 1e9).default(600),
  MAX_RUNS_PER_OWNER: whole(0, 1e9).default(0),
  MAX_RUNS_PER_NODE: whole(0, 1e9).default(10_000),
  MAX_BYTES_PER_NODE: whole(MEGABYTE, 1e15).default(defaultMemoryLimit),
  DAILY_TOKENS_PER_OWNER: whole(0, 1e15).default(0),
  SHUTDOWN_GRACE_MS: whole(0, MAX_TIMER_MS).default(10_000),
  AGENTS_ONLY: z.stringbool().default(false),
  RUN_TIMEOUT_MS: whole(0, MAX_TIMER_MS).default(3_600_000),
  WAIT_TIMEOUT_MS: whole(1, CENTURY_MS).default(7 * DAY_MS),
  RUN_RETENTION_MS: whole(0, CENTURY_MS).default(DAY_MS),
  CONVERSATION_RETENTION_MS: whole(0, CENTURY_MS).default(0),
  MAX_FILE_BYTES: whole(1, 2 ** 31).default(50 * MEGABYTE),
  LOG_LEVEL: logLevel.default('info'),
});

type Variables = z.output<typeof settingsSchema>;
export type Settings = Variables & { auth: AuthSettings | undefined };

export function readSettings(env: Env): Settings {
  const given = Object.fromEntries(Object.keys(settingsSchema.shape).map((name) => [name, textSetting(env, name)]));
  // A blank variable counts as unset, except that a blank list of tools is none.
  if (env.BUILTIN_TOOLS !== undefined) given.BUILTIN_TOOLS ??= '';
  const result = settingsSchema.safeParse(given);
  if (!result.success) throw new ConfigError(describeIssues(result.error.issues).join('\n'));
  return { ...result.data, auth: authOf(result.data) };
}

/** `undefined` where no auth is set up. */
function authOf(settings: Variables): AuthSettings | undefined {
  const {
    API_KEYS: apiKeys,
    JWT_SECRET: secret,
    JWT_JWKS_URL: jwksUrl,
    JWT_ISSUER: issuers,
    JWT_AUDIENCE: audiences,
    JWT_AUDIENCE_CLAIM: audienceClaim,
    JWT_ROLES_CLAIM: rolesClaim,
  } = settings;
  if (new Set(apiKeys.map(({ key }) => key)).size < apiKeys.length)
    throw new ConfigError('API_KEYS: one key is given twice.');
  if (secret && jwksUrl) throw new ConfigError('JWT_SECRET and JWT_JWKS_URL: set only one of them.');
  // An identity provider signs tokens for other applications, and other tenants, with the same keys.
  if (jwksUrl && !(issuers && audiences)) throw new ConfigError('JWT_JWKS_URL needs JWT_ISSUER and JWT_AUDIENCE.');
  if (audienceClaim !== 'aud' && !audiences) throw new ConfigError('JWT_AUDIENCE_CLAIM needs JWT_AUDIENCE.');
  const key = secret ? { secret } : jwksUrl && { jwksUrl };
  if (key) return { apiKeys, jwt: { key, issuers, audiences, audienceClaim, rolesClaim } };
  if (issuers || audiences) throw new ConfigError('JWT_ISSUER and JWT_AUDIENCE need JWT_SECRET or JWT_JWKS_URL.');
  return apiKeys.length > 0 ? { apiKeys } : undefined;
}
