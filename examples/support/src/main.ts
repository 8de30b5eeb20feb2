import type { FastifyRequest } from 'fastify';
import { createServer } from 'stepstream';
import stepstream from 'stepstream/fastify';
import { assistantOf } from './assistant.ts';
import { desk } from './desk.ts';
import { Shop } from './shop.ts';
import { buildSite } from './site.ts';

const port = Number(process.env.PORT ?? 3000);
const siteUrl = `http://127.0.0.1:${port}`;
const shop = new Shop();
const app = await buildSite(shop, process.env.SHOP_PASSWORD ?? 'oolong');

const callerOf = ({ user }: FastifyRequest) => user && { owner: user.id, roles: user.isStaff ? ['staff'] : [] };

const server = await createServer({
  ...assistantOf(shop, siteUrl),
  authenticate: callerOf,
  env: { ...process.env, AGENTS_ONLY: 'true' },
});
await app.register(stepstream, { prefix: '/ai', server });
await app.register(desk, { engine: server.engine, callerOf });

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => app.close());
console.log(`The shop is at ${await app.listen({ host: '127.0.0.1', port })}`);
