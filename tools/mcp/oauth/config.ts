import { createPrivateKey } from 'node:crypto';
import { z } from 'zod';
import { describeIssues } from '../../../src/protocol/problems.ts';
import { type Env, textSetting } from '../../../src/support/env.ts';
import { isObject } from '../../../src/support/json.ts';
import { Sealer } from '../../../src/support/sealer.ts';
import type { Who } from '../../../src/tools/tool.ts';
import { addressRule } from '../../builtin/fetch/address-rule.ts';
import { functionSchema } from '../../config.ts';

const MIN_KEY_CHARS = 32;

const GRANTS = ['authorization_code', 'client_credentials', 'jwt_bearer', 'token_exchange'] as const;
const AUTH_METHODS = ['client_secret_basic', 'client_secret_post'] as const;

type Assertion = () => string | Promise<string>;
type IdToken = (who: Who) => string | Promise<string>;

/** How Stepstream gets tokens for an MCP server. `{}` has each owner sign in. */
export interface OAuthConfig {
  grant?: (typeof GRANTS)[number];
  /** Of a client that you have registered yourself. */
  clientId?: string;
  clientSecret?: string;
  /** How the secret is sent. The default is the first of these that the server offers. */
  tokenEndpointAuthMethod?: (typeof AUTH_METHODS)[number];
  /** In PEM, in place of `clientSecret`. */
  privateKey?: string;
  /** The default follows from the key. */
  algorithm?: string;
  scope?: string | string[];
  /** The only authorisation server that may be used. Its metadata is taken at its word. */
  issuer?: string;
  /** What tokens are asked for, in place of what the MCP server says. `false` sends none. */
  resource?: string | false;
  /** More parameters for the sign-in page, or for the token request of a grant that has none. */
  params?: Record<string, string>;
  /** Hosts and ranges that are not public, and may be used nevertheless. */
  allow?: string[];
  /** `false` registers a client even where a metadata document would do. */
  clientMetadataUrl?: string | false;
  /** For `jwt_bearer`: the JWT by which this workload is known. */
  assertion?: string | Assertion;
  /** For `token_exchange`: where owners have their ID tokens from. */
  identityProvider?: { tokenUrl: string; clientId: string; clientSecret?: string; idToken: IdToken };
}

function schemaWith(expand: (text: string) => string) {
  const text = z.string().overwrite(expand).trim().min(1);
  const address = text.pipe(z.url({ protocol: /^https?$/, error: 'must be an http(s) address' }));
  const scope = z.union([text, z.array(text).transform((scopes) => scopes.join(' '))]);
  return z
    .object({
      grant: z.enum(GRANTS),
      clientId: text,
      clientSecret: text,
      tokenEndpointAuthMethod: z.enum(AUTH_METHODS),
      privateKey: text,
      algorithm: text,
      scope,
      // As Gemini CLI and Cursor spell it.
      scopes: scope,
      issuer: address,
      resource: z.union([z.literal(false), text]),
      params: z.record(z.string(), text),
      allow: z.array(text),
      clientMetadataUrl: z.union([z.literal(false), address]),
      assertion: z.union([text, functionSchema<Assertion>()]),
      identityProvider: z.object({
        tokenUrl: address,
        clientId: text,
        clientSecret: text.optional(),
        idToken: functionSchema<IdToken>(),
      }),
      enabled: z.boolean(),
    })
    .partial();
}

/** An `oauth` block that has been checked, with the settings that it needs. */
export interface OAuthSettings extends Omit<OAuthConfig, 'scope' | 'privateKey' | 'algorithm' | 'clientMetadataUrl'> {
  grant: (typeof GRANTS)[number];
  scope?: string;
  signingKey?: { privateKey: string; alg: string };
  /** Set where each owner has tokens of their own, which are stored. */
  sealer?: Sealer;
  /** Set where owners sign in with a browser. */
  site?: Site;
}

export interface Site {
  /** Ends with a slash. Absent where browsers cannot reach this server. */
  publicUrl?: string;
  redirectUrl: string;
  clientMetadataUrl?: string;
}

/** Nothing where it is switched off. Throws if it cannot be used. */
export function readOAuth(
  block: unknown,
  env: Env,
  expand: (text: string) => string,
  warn: (message: string) => void,
): OAuthSettings | undefined {
  if (!block || (isObject(block) && block.enabled === false)) return undefined;
  const schema = schemaWith(expand);
  const { data, error } = schema.safeParse(block === true ? {} : block);
  if (!data) throw new Error(describeIssues(error.issues).join('; '));
  const ignored = Object.keys(block).filter((key) => !(key in schema.shape));
  if (ignored.length > 0) warn(`these keys are ignored: ${ignored.join(', ')}`);

  const {
    grant = 'authorization_code',
    scopes,
    scope = scopes,
    privateKey,
    algorithm,
    clientMetadataUrl,
    ...rest
  } = data;
  const lack = lackOf({ ...data, grant });
  if (lack) throw new Error(lack);
  addressRule(rest.allow ?? [], 'allow');
  const isPerOwner = grant === 'authorization_code' || grant === 'token_exchange';
  return {
    ...rest,
    grant,
    scope,
    signingKey: privateKey ? signingKeyOf(privateKey, algorithm) : undefined,
    site: grant === 'authorization_code' ? siteOf(env, clientMetadataUrl) : undefined,
    sealer: isPerOwner ? sealerOf(env) : undefined,
  };
}

function lackOf({ grant, clientId, clientSecret, privateKey, assertion, identityProvider }: OAuthConfig) {
  if (clientSecret && privateKey) return 'it has both a clientSecret and a privateKey; keep one';
  if (!clientId && (clientSecret || privateKey || grant !== 'authorization_code')) return 'it needs a clientId';
  if (grant === 'client_credentials' && !clientSecret && !privateKey) return 'it needs a clientSecret or a privateKey';
  if ((grant === 'jwt_bearer') !== Boolean(assertion)) return 'an assertion and the grant jwt_bearer go together';
  if ((grant === 'token_exchange') !== Boolean(identityProvider))
    return 'an identityProvider and the grant token_exchange go together';
  return undefined;
}

const ALGORITHMS: Record<string, string> = {
  rsa: 'RS256',
  prime256v1: 'ES256',
  secp384r1: 'ES384',
  secp521r1: 'ES512',
};

function signingKeyOf(pem: string, algorithm: string | undefined): OAuthSettings['signingKey'] {
  try {
    // In a variable, a key often has its line breaks spelled out.
    const key = createPrivateKey(pem.replaceAll('\\n', '\n'));
    const usual = ALGORITHMS[key.asymmetricKeyDetails?.namedCurve ?? `${key.asymmetricKeyType}`];
    if (usual) return { privateKey: key.export({ type: 'pkcs8', format: 'pem' }).toString(), alg: algorithm ?? usual };
  } catch {
    // OpenSSL's own words would not help.
  }
  throw new Error('privateKey must be an RSA or EC private key in PEM, without a passphrase');
}

// Other programs have variables of these names too, so they are read only where a server needs them.

function sealerOf(env: Env): Sealer {
  const key = textSetting(env, 'ENCRYPTION_KEY') ?? '';
  if (key.length >= MIN_KEY_CHARS) return new Sealer(key);
  throw new Error(
    `it needs an ENCRYPTION_KEY of ${MIN_KEY_CHARS} or more characters, as from "openssl rand -base64 32"`,
  );
}

function siteOf(env: Env, clientMetadataUrl: string | false | undefined): Site {
  const publicUrl = addressIn(env, 'PUBLIC_URL')?.replace(/\/*$/, '/');
  const redirectUrl = addressIn(env, 'SIGN_IN_REDIRECT_URL') ?? (publicUrl && `${publicUrl}oauth/callback`);
  if (!redirectUrl) throw new Error('it needs PUBLIC_URL, the address at which browsers reach this server');
  const ownDocument = publicUrl?.startsWith('https:') ? `${publicUrl}oauth/client.json` : undefined;
  return { publicUrl, redirectUrl, clientMetadataUrl: (clientMetadataUrl ?? ownDocument) || undefined };
}

function addressIn(env: Env, name: string): string | undefined {
  const text = textSetting(env, name);
  if (text === undefined) return undefined;
  if (/^https?:\/\/[^?#@]+$/i.test(text) && URL.canParse(text)) return new URL(text).href;
  throw new Error(`${name} must be an address such as https://chat.example, with no query or password`);
}

/** What an authorisation server is told of Stepstream. */
export const clientMetadataOf = ({ redirectUrl }: Site) => ({
  client_name: 'Stepstream',
  redirect_uris: [redirectUrl],
  grant_types: ['authorization_code', 'refresh_token'],
  response_types: ['code'],
});
