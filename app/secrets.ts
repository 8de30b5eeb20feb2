import { unescape as percentDecoded } from 'node:querystring';
import { deliveryFault, unquoted } from '../src/support/as-delivered.ts';
import { valueAt } from '../src/support/json.ts';
import { type Redact, redactor } from '../src/support/redact.ts';
import { withoutCallbackTokens } from '../src/tools/callback-tokens.ts';
import type { Setup } from './setup.ts';

/** A shorter value is too likely to be an ordinary word as well. */
const MIN_SECRET_CHARS = 12;

const SECRET_NAME =
  /(^|[_-])((API|ACCESS|PRIVATE|SECRET|ENCRYPTION)[_-]?KEY|SECRET|TOKEN(_BEDROCK)?|AUTHORIZATION)$|PASSWORD$/i;

/** Blanks out every secret that the operator has given us, should a tool or a library repeat one. */
export function redactorFor({ env, settings, config }: Setup): Redact {
  const providers = Object.values(config.providers);
  const named = [
    ...Object.entries(env),
    ...fixedHeaders(config),
    ...Object.values(config.mcpServers).flatMap((server) => Object.entries({ ...server.env, ...server.headers })),
  ];
  const known = [
    ...named.flatMap(([name, value]) => (typeof value === 'string' ? secretsIn(name, unquoted(value)) : [])),
    ...providers.flatMap((entry) => ('apiKey' in entry && typeof entry.apiKey === 'string' ? entry.apiKey : [])),
    ...Object.values(config.mcpServers).flatMap(({ oauth }) => secretsOfOAuth(oauth)),
    ...config.webhooks.flatMap(({ secret }) => secret),
    ...settings.API_KEYS.map(({ key }) => key),
  ];
  const redact = redactor(
    known.filter((secret) => secret.length >= MIN_SECRET_CHARS),
    '[secret]',
  );
  return (text) => redact(withoutCallbackTokens(text));
}

/** Those that are sent as they are written. An MCP server's have their variables filled in. */
function fixedHeaders({ providers, httpTools, openapi }: Setup['config']): [string, string][] {
  const entries = [...Object.values(providers), ...httpTools, ...Object.values(openapi)];
  return entries.flatMap((entry) => Object.entries(('headers' in entry && entry.headers) || {}));
}

function secretsOfOAuth(oauth: unknown): string[] {
  const paths = [['clientSecret'], ['privateKey'], ['assertion'], ['identityProvider', 'clientSecret']];
  return paths.map((path) => valueAt(oauth, path)).filter((value) => typeof value === 'string');
}

const withoutScheme = (value: string) => value.replace(/^(Bearer|Basic) +/i, '');

function secretsIn(name: string, value: string): string[] {
  if (SECRET_NAME.test(name)) return [withoutScheme(value)];
  const password = URL.parse(/_proxy$/i.test(name) && !value.includes('://') ? `http://${value}` : value)?.password;
  return password ? [password, percentDecoded(password)] : [];
}

/**
 * What the operator should know of the secrets that are no settings of ours. The config file and its tools read
 * their own variables, so those can be neither mended nor refused here.
 */
export function warningsAboutSecrets({ env, settings, config }: Setup): string[] {
  const warnings = Object.entries(env).flatMap(([name, value = '']) => {
    if (!SECRET_NAME.test(name) && !/^OTEL_.*_HEADERS$/.test(name)) return [];
    const fault = deliveryFault(value);
    if (fault) return `${name}: ${fault}`;
    const isQuoted = unquoted(value) !== value.trim();
    return isQuoted ? `${name} still has its quotes, and code that reads it from the environment gets them too.` : [];
  });
  for (const [name, value] of fixedHeaders(config)) {
    const fault = SECRET_NAME.test(name) && deliveryFault(withoutScheme(value));
    if (fault) warnings.push(`The config's header ${name}: ${fault}`);
  }
  // This is what Compose and the shell make of a reference to a variable that is not set.
  const blank = ['API_KEYS', 'JWT_SECRET', 'JWT_JWKS_URL'].find((name) => env[name] !== undefined);
  if (blank && !settings.auth && !config.authenticate) warnings.push(`${blank} is blank, so no auth is set up.`);
  if (config.authenticate && env.API_KEYS) warnings.push('API_KEYS is ignored, because the config has authenticate.');
  if (settings.JWT_SECRET && settings.JWT_SECRET.length < 32)
    warnings.push('JWT_SECRET is under 32 characters: it can be guessed from any token');
  return warnings;
}
