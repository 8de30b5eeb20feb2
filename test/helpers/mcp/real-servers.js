import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';
import { listenAsMcp } from './http-server.js';
import { realServer } from './index.js';

export async function everythingOn(port, transport) {
  const child = spawn(process.execPath, [realServer('everything'), transport], {
    env: { PORT: port },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL') && exited;
  onTestFinished(kill);
  await new Promise((resolve) => child.stderr.on('data', (chunk) => /on port/.test(chunk) && resolve()));
  return kill;
}

/** Serves what `make` returns over HTTP, by default in the 2026 era alone. A request that it does not admit gets a 401. */
export async function serveWithSdk(make, { admits = () => true, legacy = 'reject' } = {}) {
  const handler = createMcpHandler(make, { legacy });
  const { url } = await listenAsMcp(async (request, response) => {
    if (!admits(request)) return response.writeHead(401).end();
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    const { method, headers } = request;
    const body = method === 'POST' ? await buffer(request) : undefined;
    const answer = await handler.fetch(new Request(url, { method, headers, body, signal: gone.signal }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    return Readable.from(answer.body ?? []).pipe(response);
  });
  return { url, handler };
}
