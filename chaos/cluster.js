import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { effectsIn } from '../test/helpers/effects.js';
import { freePort } from '../test/helpers/free-port.js';
import { runShippedNginx } from '../test/helpers/nginx-server.js';
import { startPostgres } from '../test/helpers/postgres-server.js';
import { startScriptedProvider } from '../test/helpers/scripted-provider.js';
import { NodeProcess } from './node-process.js';
import { modelScript } from './workload.js';

const NODES = 3;
const CONFIG = new URL('stepstream.config.mjs', import.meta.url);
export const LEASE_MS = 3000;
export const HEARTBEAT_MS = 500;

/** PostgreSQL, the nodes, the shipped nginx config and a scripted model. All of it goes when this process exits. */
export async function startCluster({ sabotage = '' }) {
  const [postgres, model] = await Promise.all([startPostgres(), startScriptedProvider(modelScript())]);
  const folder = mkdtempSync(join(tmpdir(), 'stepstream-chaos-'));
  writeFileSync(join(folder, 'stepstream.config.mjs'), `export { default } from ${JSON.stringify(CONFIG)};`);
  const key = randomUUID();
  const env = {
    DATABASE_URL: postgres.url,
    API_KEYS: `chaos:${key}`,
    DEFAULT_MODEL: 'chat/m',
    LOG_LEVEL: 'error',
    LEASE_MS,
    HEARTBEAT_MS,
    // Short, so that a shutdown has runs left to hand over.
    SHUTDOWN_GRACE_MS: 300,
    RATE_LIMIT_PER_MINUTE: 1_000_000,
    MODEL_URL: model.url,
    EFFECTS_FILE: join(folder, 'effects.log'),
    JOBS_FILE: join(folder, 'jobs.log'),
    SABOTAGE: sabotage,
  };
  const nodes = [];
  while (nodes.length < NODES) nodes.push(new NodeProcess(await freePort(), folder, env));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  await Promise.all(nodes.map((node) => node.start()));

  return {
    postgres,
    nodes,
    nginx: await runShippedNginx(nodes.map(({ url }) => url)),
    headers: { authorization: `Bearer ${key}` },
    effects: () => effectsIn(env.EFFECTS_FILE),
    jobs: () => effectsIn(env.JOBS_FILE),
    async sendWebhooksTo({ url, secret }) {
      Object.assign(env, { WEBHOOK_URL: url, WEBHOOK_SECRET: secret });
      await Promise.all(nodes.map((node) => node.restart('SIGTERM')));
    },
    async query(statement, ...values) {
      const client = new pg.Client(postgres.url);
      await client.connect();
      return (await client.query(statement, values).finally(() => client.end())).rows;
    },
  };
}
