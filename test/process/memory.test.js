import { once } from 'node:events';
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { scriptedModel } from '../helpers/world.js';

test('by default, a burst of large messages is refused before it fills a small heap', async () => {
  const model = await scriptedModel([{ text: 'Half', end: 'hang' }]);
  const api = await installation(model, { env: { LEASE_MS: '10000' } }).start({
    nodeArgs: ['--max-old-space-size=128'],
  });
  const body = JSON.stringify({ message: `€${'x'.repeat(2e6)}` });
  const replies = await Promise.all(
    Array.from({ length: 40 }, () => fetch(`${api.url}/chat`, { method: 'POST', body })),
  );
  expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200, 503]));
  expect((await api.open()).runId).toBeDefined();
});

test('large bodies that end in the same moment are not all parsed at once', async () => {
  const model = await scriptedModel([{ text: 'Half', end: 'hang' }]);
  const api = await installation(model, { env: { LEASE_MS: '10000' } }).start({
    nodeArgs: ['--max-old-space-size=128'],
  });
  const posts = Array.from({ length: 18 }, () => request(`${api.url}/chat`, { method: 'POST' }));
  const replies = Promise.all(posts.map(async (post) => (await once(post, 'response'))[0].resume().statusCode));
  for (const post of posts) await new Promise((sent) => post.write(`{"message":"€${'x'.repeat(2e6)}`, sent));
  await api.get('/health');
  api.process.child.kill('SIGSTOP');
  for (const post of posts) await new Promise((sent) => post.end('"}', sent));
  api.process.child.kill('SIGCONT');
  expect(new Set(await replies)).toEqual(new Set([200, 503]));
  for (const post of posts) post.destroy();
});
