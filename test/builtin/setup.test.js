import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { withTool } from './harness.js';

const node = (...args) => spawnSync(process.execPath, args, { encoding: 'utf8', env: {}, timeout: 25_000 });

test.each([
  ['web_search', {}, 'needs SEARXNG_URL or BRAVE_API_KEY'],
  ['web_search', { SEARXNG_URL: 'localhost:8888' }, 'SEARXNG_URL: must be an address'],
  ['web_search', { BRAVE_API_KEY: 'two words' }, 'BRAVE_API_KEY: has a space'],
  ['web_fetch', { WEB_FETCH_ALLOW: 'wiki, 10.0.0.0/99' }, 'WEB_FETCH_ALLOW: "10.0.0.0/99"'],
  ['web_fetch', { WEB_FETCH_MAX_BYTES: '2MB' }, 'WEB_FETCH_MAX_BYTES: must be a whole number'],
  ['run_javascript', { JAVASCRIPT_MEMORY_MB: '1' }, 'JAVASCRIPT_MEMORY_MB: must be a whole number from 16'],
])('%s does not start with %o', async (name, env, message) => {
  await expect(withTool(name, env)).rejects.toThrow(message);
});

test('the settings of a tool that is off are not read', async () => {
  const { use } = await withTool('calculator', { WEB_FETCH_MAX_BYTES: '2MB' });
  expect((await use({ expression: '1+1' })).content).toBe('2');
});

test('a busy worker does not keep the process alive', () => {
  const script = `
    import { runJavascript } from '${new URL('../../dist/tools/builtin/javascript/tool.js', import.meta.url)}';
    runJavascript({ JAVASCRIPT_TIMEOUT_MS: '600000' }).execute({ code: 'for (;;);' }, new AbortController());
    setTimeout(() => {}, 500);`;
  expect(node('--input-type=module', '--eval', script)).toMatchObject({ status: 0, stderr: '' });
});

test('the example runs', () => {
  const { status, stdout } = node(fileURLToPath(new URL('../../examples/builtins/run.js', import.meta.url)));
  expect(stdout).toMatch(/web_search.*Tea prices.*web_fetch.*\| Sencha \| 4 \|.*run_javascript\n11/s);
  expect(status).toBe(0);
});
