import { once } from 'node:events';
import http from 'node:http';
import { onTestFinished } from 'vitest';
import { resultsIn } from '../support/stream.js';
import { call } from '../support/tools.js';
import { world } from '../support/world.js';

/** A server with one built-in. `use(args)` has the model call it, and gives the result's step. */
export async function withTool(name, env = {}) {
  const turns = [];
  const { api, model } = await world(() => turns.shift() ?? { text: 'Done.' }, {
    env: { BUILTIN_TOOLS: name, ...env },
  });
  const start = (...calls) => {
    turns.push({ calls: calls.map((args) => call(name, args)) });
    return api.open();
  };
  const useAll = async (...calls) => resultsIn((await (await start(...calls)).end()).steps);
  return { api, model, start, useAll, use: async (args) => (await useAll(args))[0] };
}

/** A web server on loopback. Each route is a handler, by path. */
export async function site(routes) {
  const seen = { requests: [], connections: 0 };
  const server = http.createServer((request, response) => {
    const url = new URL(request.url, seen.url);
    seen.requests.push({ url, headers: request.headers });
    (routes[url.pathname] ?? answer('', 'text/plain', 404))(response);
  });
  server.on('connection', () => seen.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address();
  return Object.assign(seen, { port, url: `http://127.0.0.1:${port}` });
}

export const answer =
  (body, type = 'text/html', status = 200) =>
  (response) =>
    response.writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(body) }).end(body);

export const json = (value, status) => answer(JSON.stringify(value), 'application/json', status);

export const redirect = (location) => (response) => response.writeHead(302, { location }).end();
