// A provider that answers, in any of the three dialects, as the script in the user's message says.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { anthropic } from './dialects/anthropic.js';
import { chat } from './dialects/chat.js';
import { responses } from './dialects/responses.js';
import { childCalls, deltaAt, searchCalls, TOOL_CALLS } from './script.js';

const DIALECTS = { '/v1/chat/completions': chat, '/v1/responses': responses, '/v1/messages': anthropic };
const BYTES_PER_TOKEN = 4;

/** For each stream that is held, what lets it go on. */
const held = [];
let promptBytes = 0;

// Node joins the writes of one turn of the event loop, and a model sends each delta by itself.
const pause = (ms) => (ms ? sleep(ms) : nextTurn());

const asMarkup = ({ name, argumentPieces }) => [
  ...['<tool', '_call>', `{"name": "${name}", "arguments": `],
  ...argumentPieces,
  ...['}</tool', '_call>'],
];

async function streamToolCalls(response, dialect, { script, calls, round }) {
  const events = calls.flatMap((call, index) =>
    script.callsInText ? asMarkup(call).map(dialect.text) : dialect.call(call, index, round),
  );
  for (const event of events) {
    response.write(event);
    await pause();
  }
  return { calls: script.callsInText ? [] : calls, completion: events.length };
}

async function streamText(response, dialect, { script }) {
  const { deltas, pauseMs, holdAfter } = script;
  if (dialect.beforeText) response.write(dialect.beforeText);
  for (let sent = 1; sent <= deltas && !response.destroyed; sent++) {
    response.write(dialect.text(deltaAt(sent - 1, script)));
    if (sent === holdAfter) await new Promise((resolve) => held.push(resolve));
    await pause(sent > (holdAfter ?? 0) ? pauseMs : 0);
  }
  return { calls: [], completion: deltas };
}

/** Where a request stands in its script. Throws if the server has lost a message or a result. */
function turnOf(messages) {
  const at = messages.findLastIndex(({ role, text }) => role === 'user' && /^\{.*"deltas":/.test(text));
  const script = JSON.parse(messages[at].text);
  if (at < script.earlier) throw new Error(`Only ${at} earlier messages came`);
  const [calls, rounds] = callsOf(script);
  const round = rounds ? messages.slice(at).filter(({ role }) => role === 'assistant').length : 0;
  const afterAnswer = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  const results = afterAnswer.map(({ text }) => text).join();
  if (round > 0 && !calls.every(({ resultHolds }) => results.includes(resultHolds)))
    throw new Error(`Wrong tool results: ${results}`);
  return { script, round, calls: round < rounds ? calls : undefined };
}

/** The calls of one round, and how many rounds there are. */
function callsOf(script) {
  if (script.children) return [childCalls(script), 1];
  return script.searches ? [searchCalls(script.searches), 1] : [TOOL_CALLS, script.toolRounds];
}

async function complete(request, response, dialect) {
  const body = await buffer(request);
  promptBytes += body.length;
  const turn = turnOf(dialect.messagesOf(JSON.parse(body)));
  const prompt = Math.ceil(body.length / BYTES_PER_TOKEN);
  response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' }).write(dialect.opening(prompt));
  const { calls, completion } = await (turn.calls ? streamToolCalls : streamText)(response, dialect, turn);
  response.end(dialect.closing({ ...turn, calls, tokens: { prompt, completion } }));
}

createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  const dialect = DIALECTS[request.url];
  const refuse = ({ message }) => response.writeHead(400).end(JSON.stringify({ error: { message } }));
  if (dialect) return complete(request, response, dialect).catch(refuse);
  if (request.url === '/release') for (const release of held.splice(0)) release();
  else if (request.url === '/prompt-bytes') response.write(String(promptBytes));
  else if (request.url !== '/health') response.statusCode = 404;
  response.end();
}).listen({ host: '127.0.0.1', port: Number(process.env.PORT), backlog: 4096 });
