import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, vi } from 'vitest';
import { until } from '../helpers/stream.js';
import { folder } from '../helpers/world.js';

const CLI = 'node_modules/@modelcontextprotocol/conformance/dist/index.js';
const cwd = fileURLToPath(new URL('.', import.meta.url));
const env = { ...process.env, PATH: join(cwd, '../../.cache/node/bin') + delimiter + process.env.PATH };

/** Installs the suite, and returns its client scenarios, each with the protocol revisions that it applies to. */
export function scenarios() {
  execFileSync('./install', { cwd });
  const listing = execFileSync('node', [CLI, 'list', '--client'], { cwd, env, encoding: 'utf8' });
  return [...listing.matchAll(/- (\S+) \[(.*)\]/g)].map(([, name, tags]) => ({ name, revisions: tags.split(',') }));
}

/**
 * Runs the suite for as long as a group of tests lasts. It starts all its scenarios at once, and each waits for its
 * test. Returns the way to play one, which gives the suite's checks of it.
 */
export function useSuite(...args) {
  const waiting = new Map();
  const cleanUps = [];
  const results = folder({}, (cleanUp) => cleanUps.push(cleanUp));
  const server = createServer(async (request, response) => {
    const { name, url, context } = Object.fromEntries(new URLSearchParams(await text(request)));
    waiting.set(name, { url, context: JSON.parse(context), response });
  });

  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const command = `./client http://127.0.0.1:${server.address().port}`;
    const options = ['--suite', 'all', '--timeout', '600000', '--command', command, '--output-dir', results, ...args];
    const suite = spawn('node', [CLI, 'client', ...options], { cwd, env, stdio: 'ignore' });
    cleanUps.unshift(() => suite.kill());
  });
  afterAll(() => {
    server.close().closeAllConnections();
    for (const cleanUp of cleanUps) cleanUp();
  });

  return async (name, play) => {
    const { url, context, response } = await until(() => waiting.get(name));
    const outcome = await play(url, context).finally(() => response.end());
    const isOfScenario = (path) => path.replace(/-\d{4}-\d\d-\d\dT.*checks\.json$/, '#') === `${name}#`;
    const read = () => readFileSync(join(results, readdirSync(results, { recursive: true }).find(isOfScenario)));
    return { outcome, checks: await vi.waitFor(() => JSON.parse(read()), { timeout: 30_000, interval: 20 }) };
  };
}
