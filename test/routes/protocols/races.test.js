import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { emptyDatabase } from '../../helpers/database.js';
import { folder, scriptedModel, serve } from '../../helpers/world.js';

/** Two nodes on one store, with a model that never ends its answer. */
async function twoNodes(env) {
  const model = await scriptedModel([{ text: 'Endless', end: 'hang' }]);
  const DATABASE_URL = inject('postgresUrl') ? await emptyDatabase() : `sqlite:${join(folder(), 'store.db')}`;
  const options = { env: { DATABASE_URL, LEASE_MS: '2000', ...env } };
  return [await serve(model, options), await serve(model, options)];
}

const toAiSdk = (more) => [
  '/ai-sdk/chat',
  { id: 'chat', messages: [{ role: 'user', parts: [{ type: 'text', text: 'Go' }] }], ...more },
];
const toAgUi = (forwardedProps) => [
  '/ag-ui',
  { threadId: 'chat', runId: 'run', messages: [{ role: 'user', content: 'Go' }], forwardedProps },
];

/** Resolves with the response's head, and reads the rest in the background. */
async function send({ url }, [path, body]) {
  const response = await fetch(url + path, { method: 'POST', body: JSON.stringify(body) });
  response.text().catch(() => {});
  return response;
}

const statuses = async (node) => (await node.get('/runs')).data.map(({ status }) => status).sort();

describe.each([
  ['an AI SDK chat', toAiSdk],
  ['an AG-UI thread', toAgUi],
])('%s', (_, request) => {
  test.each([{}, { conversation_id: 'kept' }])('has one run going after six requests at once (%o)', async (more) => {
    const nodes = await twoNodes({ MAX_RUNS_PER_OWNER: '1' });
    const responses = await Promise.all([...nodes, ...nodes, ...nodes].map((node) => send(node, request(more))));
    expect(responses.map(({ status }) => status)).toEqual(Array(6).fill(200));
    await expect.poll(() => statuses(nodes[0])).toEqual([...Array(5).fill('cancelled'), 'running']);
  });

  test('keeps its run when the next request is refused', async () => {
    const [node] = await twoNodes({ RATE_LIMIT_PER_MINUTE: '1' });
    await send(node, request());
    const refused = [await send(node, request({ tools: ['missing'] })), await send(node, request())];
    expect([refused.map(({ status }) => status), await statuses(node)]).toEqual([[400, 429], ['running']]);
  });
});

test("stop also cancels the runs that wait in an AI SDK chat's queue", async () => {
  const nodes = await twoNodes();
  for (const node of [...nodes, nodes[0]]) await send(node, toAiSdk({ conversation_id: 'kept', if_busy: 'queue' }));
  expect((await nodes[1].post('/ai-sdk/chat/chat/stop')).status).toBe(204);
  await expect.poll(() => statuses(nodes[1])).toEqual(Array(3).fill('cancelled'));
});
