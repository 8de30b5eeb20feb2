import { expect, test } from 'vitest';
import { withTool } from '../../helpers/tool-calls.js';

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
