// A Chat Completions provider that answers as the script in the user's message says.
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { closingChunks, openingChunk, textChunk, toolCallChunks } from './chunks.js';
import { deltaAt, TOOL_CALLS } from './script.js';

const TOOL_CALL_CHUNKS = TOOL_CALLS.flatMap(toolCallChunks);
const heldStreams = new EventEmitter().setMaxListeners(0);

// Node joins the writes of one turn of the event loop, and a model sends each delta by itself.
const pause = (ms) => (ms ? sleep(ms) : nextTurn());

async function streamToolCalls(response) {
  for (const chunk of TOOL_CALL_CHUNKS) {
    response.write(chunk);
    await pause();
  }
  response.end(closingChunks('tool_calls', TOOL_CALL_CHUNKS.length));
}

async function streamText(response, { deltas, pauseMs, holdAfter }) {
  for (let sent = 1; sent <= deltas && !response.destroyed; sent++) {
    response.write(textChunk(deltaAt(sent - 1)));
    if (sent === holdAfter) await once(heldStreams, 'release');
    await pause(sent > (holdAfter ?? 0) ? pauseMs : 0);
  }
  response.end(closingChunks('stop', deltas));
}

const plainText = ({ content }) => (typeof content === 'string' ? content : content.map(({ text }) => text).join(''));

async function complete(request, response) {
  const { messages } = await json(request);
  const script = JSON.parse(plainText(messages.find(({ role }) => role === 'user')));
  const results = messages.filter(({ role }) => role === 'tool').map(plainText);
  const toolsRan = TOOL_CALLS.every((call, index) => results[index]?.includes(call.resultHolds));
  if (results.length > 0 && !toolsRan) {
    response.writeHead(400).end(JSON.stringify({ error: { message: `Wrong tool results: ${results}` } }));
    return;
  }
  response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' }).write(openingChunk);
  await (script.callsTools && !toolsRan ? streamToolCalls(response) : streamText(response, script));
}

createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  if (request.url === '/v1/chat/completions') return complete(request, response);
  if (request.url === '/release') heldStreams.emit('release');
  else if (request.url !== '/health') response.statusCode = 404;
  response.end();
}).listen({ host: '127.0.0.1', port: Number(process.env.PORT), backlog: 4096 });
