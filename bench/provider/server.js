// A Chat Completions provider that answers as the script in the user's message says.
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { closingChunks, openingChunk, textChunk, toolCallChunks, toolCallTextChunks } from './chunks.js';
import { childCalls, deltaAt, searchCalls, TOOL_CALLS } from './script.js';

const heldStreams = new EventEmitter().setMaxListeners(0);
let promptBytes = 0;

// Node joins the writes of one turn of the event loop, and a model sends each delta by itself.
const pause = (ms) => (ms ? sleep(ms) : nextTurn());

async function streamToolCalls(response, calls, { callsInText }, round) {
  const chunks = calls.flatMap((call, index) =>
    callsInText ? toolCallTextChunks(call) : toolCallChunks(call, index, round),
  );
  for (const chunk of chunks) {
    response.write(chunk);
    await pause();
  }
  response.end(closingChunks(callsInText ? 'stop' : 'tool_calls', chunks.length));
}

async function streamText(response, script) {
  const { deltas, pauseMs, holdAfter } = script;
  for (let sent = 1; sent <= deltas && !response.destroyed; sent++) {
    response.write(textChunk(deltaAt(sent - 1, script)));
    if (sent === holdAfter) await once(heldStreams, 'release');
    await pause(sent > (holdAfter ?? 0) ? pauseMs : 0);
  }
  response.end(closingChunks('stop', deltas));
}

const plainText = ({ content }) => (typeof content === 'string' ? content : content.map(({ text }) => text).join(''));

function endsWithResults(messages, calls) {
  const results = messages
    .slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1)
    .map(plainText)
    .join();
  return calls.every(({ resultHolds }) => results.includes(resultHolds));
}

async function complete(request, response) {
  const body = await buffer(request);
  promptBytes += body.length;
  const { messages } = JSON.parse(body);
  const script = JSON.parse(plainText(messages.find(({ role }) => role === 'user')));
  const [calls, rounds] = callsOf(script);
  const round = rounds ? messages.filter(({ role }) => role === 'assistant').length : 0;
  if (round > 0 && !endsWithResults(messages, calls)) {
    const message = `Wrong tool results: ${JSON.stringify(messages.slice(-calls.length))}`;
    response.writeHead(400).end(JSON.stringify({ error: { message } }));
    return;
  }
  response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' }).write(openingChunk);
  await (round < rounds ? streamToolCalls(response, calls, script, round) : streamText(response, script));
}

/** The calls of one round, and how many rounds there are. */
function callsOf(script) {
  if (script.children) return [childCalls(script), 1];
  return script.searches ? [searchCalls(script.searches), 1] : [TOOL_CALLS, script.toolRounds];
}

createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  if (request.url === '/v1/chat/completions') return complete(request, response);
  if (request.url === '/release') heldStreams.emit('release');
  else if (request.url === '/prompt-bytes') response.write(String(promptBytes));
  else if (request.url !== '/health') response.statusCode = 404;
  response.end();
}).listen({ host: '127.0.0.1', port: Number(process.env.PORT), backlog: 4096 });
