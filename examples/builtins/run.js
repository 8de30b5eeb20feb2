// Searches, reads a page and runs code, with no key and no network: node examples/builtins/run.js
import { createServer } from 'stepstream';
import { startLocalWeb } from './local-web.js';

const web = await startLocalWeb();
const server = await createServer({
  env: {
    BUILTIN_TOOLS: 'web_search,web_fetch,run_javascript',
    SEARXNG_URL: web.url,
    // Without this, web_fetch would refuse the page: it is not at a public address.
    WEB_FETCH_ALLOW: '127.0.0.1',
    DATABASE_URL: 'sqlite::memory:',
    LOG_LEVEL: 'silent',
    PORT: '0',
  },
});
const url = await server.listen();

/** The demo model calls whatever it is told to. A real one chooses for itself. */
async function use(tool, args) {
  const response = await fetch(`${url}/chat`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ message: `call ${tool} ${JSON.stringify(args)}`, stream: false }),
  });
  const { steps } = await response.json();
  console.log(`> ${tool}\n${steps.find((step) => step.type === 'tool_result').content}\n`);
}

await use('web_search', { query: 'tea prices' });
await use('web_fetch', { urls: [`${web.url}/tea`] });
await use('run_javascript', { code: '[4, 7].reduce((sum, price) => sum + price)' });

await server.close();
web.close();
