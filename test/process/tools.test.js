import { expect, test } from 'vitest';
import { installation, runNode } from '../helpers/process.js';
import { call } from '../helpers/tools.js';
import { answer, site } from '../helpers/web-server.js';
import { scriptedModel } from '../helpers/world.js';

test('a busy worker does not keep the process alive', () => {
  const script = `
    import { runJavascript } from '${new URL('../../dist/tools/builtin/javascript/tool.js', import.meta.url)}';
    runJavascript({ JAVASCRIPT_TIMEOUT_MS: '600000' }).execute({ code: 'for (;;);' }, new AbortController());
    setTimeout(() => {}, 500);`;
  expect(runNode('--input-type=module', '--eval', script)).toMatchObject({ status: 0, stderr: '' });
});

test('web_fetch ignores proxy variables', async () => {
  const proxy = await site({});
  const web = await site({ '/': answer('Direct', 'text/plain') });
  const model = await scriptedModel([{ calls: [call('web_fetch', { urls: [web.url] })] }, { text: 'Done.' }]);
  const env = { HTTP_PROXY: proxy.url, NO_PROXY: new URL(model.url).host, WEB_FETCH_ALLOW: '127.0.0.1' };
  const api = await installation(model, { env: { BUILTIN_TOOLS: 'web_fetch', ...env } }).start();
  await api.chat();
  expect(model.sent(-1)).toContain('Direct');
  expect(proxy.connections).toBe(0);
});
