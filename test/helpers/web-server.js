import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { freePort } from './free-port.js';

/** An HTTP server on loopback, for as long as the test runs. If it is closed sooner, no other takes its port. */
export async function listen(handle, port) {
  const server = createServer(handle);
  await once(server.listen(port ?? (await freePort()), '127.0.0.1'), 'listening');
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(close);
  const address = server.address();
  const listening = { server, port: address.port, url: `http://127.0.0.1:${address.port}`, connections: 0, close };
  server.on('connection', () => listening.connections++);
  return listening;
}

/** An API that notes its requests. */
export async function upstream(respond = (_, response) => response.end('ok')) {
  const requests = [];
  const api = await listen(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    respond(request, response);
  });
  return Object.assign(api, { requests });
}

/** A web site. Each route is a handler, by path. */
export async function site(routes) {
  const requests = [];
  const web = await listen((request, response) => {
    const url = new URL(request.url, web.url);
    requests.push({ url, headers: request.headers });
    (routes[url.pathname] ?? answer('', 'text/plain', 404))(response);
  });
  return Object.assign(web, { requests });
}

export const answer =
  (body, type = 'text/html', status = 200) =>
  (response) =>
    response.writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(body) }).end(body);

export const json = (value, status) => answer(JSON.stringify(value), 'application/json', status);

export const redirect = (location) => (response) => response.writeHead(302, { location }).end();
