import { join } from 'node:path';
import { expect, test } from 'vitest';
import { effectsIn, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { installation } from '../helpers/process.js';
import { call } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

test('two requests that are alike and lose their node are answered by another, each from its own run', async () => {
  const model = await scriptedModel(({ body }) =>
    body.messages.at(-1).role === 'tool' ? { text: 'Done.' } : { calls: [call('charge', { ms: 600_000 })] },
  );
  const config = `${WITH_EFFECT_TOOLS.config}, agents: { shop: { tools: ['charge'] } }`;
  const place = installation(model, { ...WITH_EFFECT_TOOLS, config, env: { LEASE_MS: '2000' } });
  const effects = () => effectsIn(join(place.path, 'effects.log'));
  const ask = (node) =>
    node.post('/v1/chat/completions', { model: 'shop', messages: [{ role: 'user', content: 'Go' }] });
  const [doomed, other] = [await place.start(), await place.start()];
  const lost = Promise.allSettled([ask(doomed), ask(doomed)]);
  await expect.poll(effects).toHaveLength(2);
  await doomed.process.kill();
  await lost;

  // They say nothing of being retries, and come while the dead node's lease still stands.
  const replies = await Promise.all([ask(other), ask(other)]);
  expect(replies.map(({ body }) => body.choices[0].message.content)).toEqual(['Done.', 'Done.']);
  expect([new Set(replies.map(({ body }) => body.id)).size, effects().length]).toEqual([2, 2]);
});
