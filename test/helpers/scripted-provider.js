import { once } from 'node:events';
import http from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { encoders } from './provider-frames.js';
import { whyInvalid } from './provider-rules.js';

export { whyInvalid };
export const DIALECTS = ['chat', 'responses', 'anthropic'];

const PATHS = { '/chat/completions': 'chat', '/responses': 'responses', '/messages': 'anthropic' };
const PING_EVERY_MS = 20;

/**
 * A model on loopback that speaks all three dialects, and answers 400 to what the real APIs refuse.
 * Its address is `${url}/v1` for the OpenAI dialects, and `url` for Anthropic's.
 *
 * `lists` holds what other paths answer, such as `/v1/models`: JSON, or a function of the request's body.
 *
 * `script` is a list of turns, the last of which repeats, or a function `(request, number) => turn`.
 * A refused request is noted in `refusals` alone, and uses up no turn. A turn may have:
 * - `thinking`, `text`: a string, or a list of deltas
 * - `calls`: `[{ id?, name, args }]`, with `args` an object or the exact text
 * - `finish`: `length` or `refusal`; `usage`: `{ prompt, completion }`
 * - `delayMs` before the headers, `gapMs` between frames, and `hold`, a promise awaited before the ending
 * - `end`, in place of a proper ending: `eof`, `reset`, `hang`, `pings` or `error`
 * - `raw`: the exact body, as a string or as one buffer per write
 * - `status` and `body` for an HTTP error, and `headers` for any response
 */
export async function startScriptedProvider(script = [{ text: 'ok' }]) {
  const model = { url: '', script, lists: {}, requests: [], refusals: [], openSockets: 0, connections: 0, close };
  let callsMade = 0;

  async function serve(incoming, response) {
    const { pathname } = new URL(incoming.url, model.url);
    const dialect = Object.entries(PATHS).find(([path]) => pathname.endsWith(path))?.[1];
    const bytes = await incoming.toArray().catch(() => undefined);
    if (!bytes) return;
    const list = model.lists[pathname];
    if (list)
      return sendJson(response, {
        status: 200,
        body:
          typeof list === 'function' ? await list(JSON.parse(Buffer.concat(bytes).toString() || '{}'), incoming) : list,
      });
    if (!dialect) return sendJson(response, { status: 404, body: errorBody('not_found_error', 'No such path') });

    const text = Buffer.concat(bytes).toString();
    const request = { dialect, text, body: JSON.parse(text), headers: incoming.headers, path: incoming.url };
    const refusal = whyInvalid(dialect, request.body);
    if (refusal) {
      model.refusals.push(refusal);
      return sendJson(response, { status: 400, body: errorBody('invalid_request_error', refusal) });
    }

    model.openSockets++;
    response.on('close', () => model.openSockets--);
    const number = model.requests.push(request) - 1;
    const { script } = model;
    const turn = Array.isArray(script) ? script[Math.min(number, script.length - 1)] : await script(request, number);
    if (turn.delayMs) await sleep(turn.delayMs, undefined, { ref: false });
    if (turn.status >= 300) return sendJson(response, turn);
    await sendStream(response, turn, encoders[dialect](withDefaults(turn), request.body));
  }

  function withDefaults({ thinking = [], text = [], calls = [], finish, usage }) {
    return {
      thinking: [thinking].flat(),
      text: [text].flat(),
      calls: calls.map(({ id = `call_${++callsMade}`, name, args = {} }) => ({
        id,
        name,
        args: typeof args === 'string' ? args : JSON.stringify(args),
      })),
      finish,
      usage: { prompt: 10, completion: 5, ...usage },
    };
  }

  async function close() {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }

  const server = http.createServer(serve).on('connection', () => model.connections++);
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}

const errorBody = (type, message) => ({ type: 'error', error: { type, message } });

function sendJson(response, { status, headers, body = errorBody('api_error', 'Scripted failure') }) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

async function sendStream(response, turn, frames) {
  const isRaw = turn.raw !== undefined;
  response.writeHead(200, { 'content-type': 'text/event-stream', ...turn.headers }).flushHeaders();
  for (const frame of isRaw ? [turn.raw].flat() : frames.content) {
    if (response.destroyed) return;
    const written = new Promise((resolve) => response.write(frame, resolve));
    // A reset throws away whatever has not left yet.
    if (isRaw || turn.end === 'reset' || response.writableNeedDrain) await written.then(() => nextTurn());
    if (turn.gapMs) await sleep(turn.gapMs);
  }
  await turn.hold;
  if (response.destroyed) return;

  if (!turn.end) response.end(isRaw ? '' : frames.ending);
  else if (turn.end === 'eof') response.end();
  else if (turn.end === 'error') response.end(frames.error);
  else if (turn.end === 'reset') response.destroy();
  else if (turn.end === 'pings') {
    const timer = setInterval(() => response.write(frames.ping), PING_EVERY_MS);
    response.on('close', () => clearInterval(timer));
  }
}
