import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { behindNginx } from '../support/nginx.js';
import { call, gate, spyTool } from '../support/tools.js';
import { world } from '../support/world.js';

test('a stock proxy_pass lets text through while the model is still writing', async () => {
  const mayEnd = gate();
  const { api } = await world([{ text: [...'abcde'], hold: mayEnd.opened }]);
  const stream = await (await behindNginx(api, 'gzip on; gzip_proxied any;')).open();
  await stream.untilText('abcde');
  mayEnd.open();
  expect((await stream.end()).content).toBe('abcde');
});

test('a slow first token and a slow tool outlast proxy_read_timeout', async () => {
  const tools = [spyTool('slow', { behave: () => sleep(3000, 'slept') }).tool];
  const { api } = await world([{ delayMs: 3000, calls: [call('slow')] }, { text: 'ok' }], {
    tools,
    env: { HEARTBEAT_MS: '200' },
  });
  expect((await (await behindNginx(api, 'proxy_read_timeout 2s;')).chat()).content).toBe('ok');
});
