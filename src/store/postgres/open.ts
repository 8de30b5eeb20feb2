import pg from 'pg';
import { ConfigError, causeOf } from '../../support/errors.ts';
import { isObject } from '../../support/json.ts';
import type { Opened, OpenOptions } from '../database.ts';
import { type Sql, StoreError } from '../database.ts';
import { migrate } from '../migrate.ts';
import { TABLES } from '../migrations.ts';
import { holdsStore, nameIn } from '../table-names.ts';
import { type Address, readAddress } from './address.ts';
import { PostgresBus } from './bus.ts';
import { catalogOf, PostgresDatabase, type Server } from './database.ts';
import { Sockets } from './sockets.ts';

const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 60_000;

const HAS_NO_TLS = /does not support SSL/;
const WANTS_OTHER_TLS = /SSL|TLS|encryption|insecure/i;

/** One try at finding out what is behind an address, and at making it ready. */
export async function openPostgres(url: string, { leaseMs, logger }: OpenOptions): Promise<Opened> {
  const address = readAddress(url, process.env.PGSSLMODE);
  const { encoding, certificateFault, ...server } = await reach(address);
  const { schema } = server;
  const database = new PostgresDatabase(server, leaseMs);
  // A connection of its own, so that a lease never waits in line behind the work that it protects.
  const forLeases = new PostgresDatabase(server, leaseMs, 1);
  try {
    const { found, rename } = await migrate(database).catch(adviseOnRights);
    await checkRights(forLeases, schema);
    for (const each of [database, forLeases]) each.useNames(rename);

    if (address.schema && schema !== address.schema)
      logger?.warn(`?schema=${address.schema} is ignored, because the store is already in the schema ${schema}`);
    if (certificateFault) {
      logger?.warn(
        `The database's certificate fails a check that this sslmode does not demand: ${certificateFault}. To be sure of the server, use sslmode=verify-full with sslrootcert=FILE.`,
      );
    }
    if (!['UTF8', 'SQL_ASCII'].includes(encoding))
      logger?.warn(`The database's encoding is ${encoding}, so a run with any other character fails. Use UTF8.`);
    return { database, forLeases, found, startBus: (receive) => new PostgresBus(server, database, receive, logger) };
  } catch (error) {
    await Promise.all([database.close(), forLeases.close()]);
    throw error;
  }
}

type Greeting = Server & { encoding: string; certificateFault?: string };

async function reach({ connectionStrings, connectTimeoutMs, bindsChannel, schema }: Address): Promise<Greeting> {
  let failure: unknown;
  let certificateFault: string | undefined;
  for (const connectionString of connectionStrings) {
    try {
      const greeting = await greet(schema, {
        connectionString,
        application_name: 'stepstream',
        keepAlive: true,
        enableChannelBinding: bindsChannel,
        connectionTimeoutMillis: connectTimeoutMs ?? CONNECT_TIMEOUT_MS,
        query_timeout: QUERY_TIMEOUT_MS,
      });
      return { ...greeting, certificateFault };
    } catch (error) {
      if (!(failure && HAS_NO_TLS.test(causeOf(error)))) failure = error;
      if (isOverCertificate(error)) {
        // One that fails the lesser check too is no reason to go without TLS.
        if (certificateFault) break;
        certificateFault = causeOf(error);
      } else if (!WANTS_OTHER_TLS.test(causeOf(error))) break;
    }
  }
  throw explainRefusal(failure);
}

async function greet(namedSchema: string | undefined, options: pg.ClientConfig): Promise<Greeting> {
  const sockets = new Sockets();
  const client = new pg.Client({ ...options, stream: sockets.create }).on('error', () => {});
  try {
    await client.connect();
    const { rows } = await client.query(
      `SELECT pg_backend_pid() AS pid, current_schema() AS usual, current_setting('server_encoding') AS encoding`,
    );
    const [{ pid, usual, encoding }] = rows;
    const schema = await chooseSchema(client, namedSchema, usual);
    // A pooler makes up the process id that it gives a client.
    return { options, schema, encoding, isPooled: !('processID' in client && client.processID === pid) };
  } finally {
    await sockets.closeAfter(client.end());
  }
}

const codeOf = (error: unknown): string => (isObject(error) ? String(error.code) : '');

const isOverCertificate = (error: unknown): boolean => /CERT|UNABLE_TO_|^INVALID_(CA|PURPOSE)/.test(codeOf(error));

/** A mistake in the address is reported at once. Anything else may be a server that is not up yet. */
function explainRefusal(cause: unknown): Error {
  if (cause instanceof ConfigError) return cause;
  const message = causeOf(cause);
  if (isOverCertificate(cause)) {
    return new ConfigError(
      `${message}. Add sslrootcert=FILE to the address, with the certificate of your host's authority, or use sslmode=require alone, which takes any certificate`,
    );
  }
  if (/startup parameter.*(options|search_path)/.test(message))
    return new ConfigError(`${message}. Behind a pooler, name a schema with ?schema=NAME`);
  // PgBouncer has one code for all its errors.
  const isMistake =
    /^(28|3D|42|22|ERR_(O?SSL|TLS|INVALID))/.test(codeOf(cause)) ||
    (isObject(cause) && cause.syscall === 'open') ||
    /SSL|SASL|authentication failed|no such (database|user)|startup parameter/.test(message);
  return isMistake
    ? new ConfigError(message)
    : new StoreError('The database cannot be reached.', { transient: true, cause });
}

/** Earlier releases ignored `?schema=`, and what they stored must not vanish. */
async function chooseSchema(client: pg.Client, named: string | undefined, usual: string | null): Promise<string> {
  const sql: Pick<Sql, 'all'> = { all: async (statement) => (await client.query(statement)).rows };
  const hasStore = async (schema: string) => holdsStore(await catalogOf(sql, schema));
  if (named && (!usual || (await hasStore(named)) || !(await hasStore(usual)))) return named;
  if (usual) return usual;
  throw new ConfigError('the search path has no schema that exists and that this role may use. Add ?schema=NAME');
}

function adviseOnRights(error: unknown): never {
  if (!(error instanceof pg.DatabaseError && error.code === '42501')) throw error;
  throw new ConfigError(
    `${error.message}. Run "stepstream migrate" as a role that may create and alter tables, and grant this role their use`,
  );
}

/** A table that a migration has added may have been left out of the grants. Better to say so now than in a run. */
async function checkRights(sql: Sql, schema: string): Promise<void> {
  const catalog = await catalogOf(sql, schema);
  const rows = await sql.all<{ name: string }>(
    `SELECT DISTINCT name FROM unnest(string_to_array(?, ',')) AS name, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS use
     WHERE NOT has_table_privilege(? || '.' || name, use) ORDER BY name`,
    [...Object.keys(TABLES), 'nodes'].map((table) => nameIn(catalog, table)).join(),
    pg.escapeIdentifier(schema),
  );
  if (rows.length > 0)
    throw new ConfigError(
      `this role needs SELECT, INSERT, UPDATE and DELETE on ${rows.map(({ name }) => name).join(', ')}`,
    );
}
