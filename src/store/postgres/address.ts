import { ConfigError } from '../../support/errors.ts';

/** PostgreSQL would cut a longer name short. */
const MAX_NAME_BYTES = 63;
const FULL_CHECK = 'sslmode=verify-full';

export interface Address {
  /** What to give `pg`. Each after the first is for a server with which the one before it fails over TLS. */
  connectionStrings: string[];
  /** Prisma's `?schema=`, which many addresses carry. */
  schema?: string;
  connectTimeoutMs?: number;
  bindsChannel: boolean;
}

/** Reads an address as `psql` does, where `pg` by itself would not. No error repeats it: it may hold a password. */
export function readAddress(url: string, defaultSslMode?: string): Address {
  // `pg` reads a password with one of these as a host or a path. It also takes a user without a host, as URLs do not.
  if (/^[^/]+\/\/[^@/?#]*:[^@/?#]*[/?#][^@=]*@/.test(url) || !URL.canParse(url.replace('@/', '@host/'))) {
    throw new ConfigError(
      'the address is not postgres://USER:PASSWORD@HOST:PORT/DATABASE. Name one host, and in a password write / ? # as %2F %3F %23',
    );
  }
  const [base = url] = url.split('#');
  const query = new URLSearchParams(base.match(/\?.*/)?.[0]);
  const schema = query.get('schema') || undefined;
  if (schema && Buffer.byteLength(schema) > MAX_NAME_BYTES)
    throw new ConfigError(`the schema's name has more than ${MAX_NAME_BYTES} bytes`);
  const mode = query.get('sslmode') || (query.has('ssl') ? undefined : defaultSslMode) || undefined;
  return {
    // Of two parameters with one name, `pg` takes the later.
    connectionStrings: tlsChoices(mode, query).map(
      (choice) => `${base}${base.includes('?') ? '&' : '?'}uselibpqcompat=true&${choice}`,
    ),
    schema,
    connectTimeoutMs: Number(query.get('connect_timeout')) * 1000 || undefined,
    bindsChannel: ['require', 'prefer'].includes(query.get('channel_binding') ?? ''),
  };
}

/** The full check comes first, so that a certificate which passes it is held to it on every later connection. */
function tlsChoices(mode: string | undefined, query: URLSearchParams): string[] {
  const authority = query.get('sslrootcert');
  if (authority === 'system') return [`${FULL_CHECK}&sslrootcert=`];
  switch (mode) {
    case undefined:
      // `pg` reads any other parameter about TLS, such as `ssl=true`, as a demand for it.
      return [...query.keys()].some((name) => /^ssl(?!mode)/.test(name)) ? [''] : tlsChoices('allow', query);
    case 'allow':
      return ['sslmode=disable', 'sslmode=require'];
    case 'prefer':
      return [FULL_CHECK, 'sslmode=require', 'sslmode=disable'];
    case 'require':
      return [FULL_CHECK, 'sslmode=require'];
    case 'no-verify':
      return ['sslmode=require&sslrootcert='];
    case 'verify-ca':
      // A public authority signs for anyone, so there the name must be checked too.
      return authority ? [FULL_CHECK, 'sslmode=verify-ca'] : [FULL_CHECK];
    case 'disable':
    case 'verify-full':
      return [`sslmode=${mode}`];
    default:
      throw new ConfigError('sslmode must be disable, allow, prefer, require, verify-ca or verify-full');
  }
}
