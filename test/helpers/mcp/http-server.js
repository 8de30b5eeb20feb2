import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { listen } from '../web-server.js';
import { listing, reply, text } from './handler.js';

export async function listenAsMcp(handle, port) {
  const server = await listen(handle, port);
  return { ...server, url: `${server.url}/mcp` };
}

/** Streamable HTTP with sessions. Each of `behaviours` is a tool, which may return a result or answer by itself. */
export async function sessionServer(behaviours, port) {
  /** The Authorization header that opened each session. */
  const sessions = new Map();
  const calls = [];
  const tools = Object.keys(behaviours).map((name) => listing(name));
  const server = await listenAsMcp(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const message = await json(request);
    const { authorization, 'mcp-session-id': sent } = request.headers;
    const session = message.method === 'initialize' ? randomUUID() : sent;
    if (message.method === 'initialize') sessions.set(session, authorization);
    if (!sessions.has(session)) return response.writeHead(session ? 404 : 400).end();
    const answer = await reply(message, tools, async ({ name }) => {
      calls.push({ name, session, authorization, openedBy: sessions.get(session) });
      const result = await behaviours[name]({ response, authorization });
      return typeof result === 'string' ? text(result) : result;
    });
    if (response.headersSent) return undefined;
    response.writeHead(answer ? 200 : 202, { 'content-type': 'application/json', 'mcp-session-id': session });
    return response.end(JSON.stringify(answer));
  }, port);
  return { ...server, sessions, calls };
}
