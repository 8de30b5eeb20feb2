import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { TOOL_CALLS, textOf } from '../provider/script.js';

async function send(url, options, body) {
  // The listener stays, because a connection can also fail after the response has begun.
  const response = await new Promise((resolve, reject) => request(url, options, resolve).on('error', reject).end(body));
  if (response.statusCode >= 300) throw new Error(`${url} answered ${response.statusCode}: ${await text(response)}`);
  return response;
}

/** Asks over a new connection, as a load balancer's health check does. */
export async function get(url) {
  return text(await send(url, { agent: false }));
}

/** Calls one of a server's JSON routes. */
export async function call({ url, agent, headers }, method, path, body) {
  const reply = await text(await send(url + path, { method, agent, headers }, JSON.stringify(body)));
  return reply ? JSON.parse(reply) : undefined;
}

/**
 * Streams one answer, and fails unless it is the script's whole text and ends properly.
 * `earlier` precedes the script's message and `history` follows it, `fields` are added to the request's body, and `options` to its options.
 * `onText` gets the text so far, whenever it has grown.
 */
export async function chat(
  { url, contestant, agent },
  { script, earlier = [], history = [], fields, options },
  onText,
) {
  const toolNames = script.toolRounds ? TOOL_CALLS.map(({ name }) => name) : [];
  const messages = [...earlier, { role: 'user', content: JSON.stringify(script) }, ...history];
  const body = JSON.stringify({ ...contestant.body(messages, toolNames), ...fields });
  const headers = { 'content-type': 'application/json', ...options?.headers };
  const response = await send(url + (contestant.path ?? '/chat'), { ...options, method: 'POST', headers, agent }, body);

  const answer = { text: '', finished: false };
  await readEvents(response, (event, data) => {
    const lengthBefore = answer.text.length;
    contestant.read(answer, event, data);
    if (answer.text.length > lengthBefore) onText?.(answer.text);
  });
  if (!answer.finished) throw new Error('A stream ended without its final event');
  if (answer.text !== textOf(script)) throw new Error(`A stream had the wrong text: ${answer.text}`);
}

async function readEvents(response, onEvent) {
  let unfinished = '';
  for await (const piece of response.setEncoding('utf8')) {
    const blocks = (unfinished + piece).split('\n\n');
    unfinished = blocks.pop();
    for (const block of blocks) {
      const data = /^data: (.*)/m.exec(block)?.[1];
      if (data) onEvent(/^event: (.*)/m.exec(block)?.[1] ?? 'message', data);
    }
  }
}
