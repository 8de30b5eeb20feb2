import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { sum } from '../harness/numbers.js';
import { costOf } from './bill.js';
import { blocksOfReply, marksIn, prefixesOf, signatureOf, tokensIn } from './blocks.js';
import { PromptCache } from './prompt-cache.js';
import { secondsToWrite, summary, turns } from './scenario.js';

const ASKS_FOR_SUMMARY = /Summarise the conversation/;

/** Plays the scenario's model on loopback, with a cache and a clock of its own. `requests` records what it billed. */
export async function startProvider({ rules, dialect, newRouter }) {
  const cache = new PromptCache(rules);
  const upstreamFor = newRouter?.();
  const script = turns.flatMap(({ replies }) => replies);
  const requests = [];
  let now = 0;

  function answer(body) {
    const { blocks } = dialect.read(body);
    const reply = blocks.some(({ text }) => ASKS_FOR_SUMMARY.test(text)) ? summary : script.shift();
    const output = sum(blocksOfReply(reply).map(({ text }) => tokensIn(text)));
    const prefixes = prefixesOf(blocks, `${body.model} ${upstreamFor?.(body, now)}`);
    const usage = { ...cache.serve(prefixes, marksIn(blocks), now), output };
    requests.push({ time: now, blocks, reply, usage });
    now += secondsToWrite(output);
    return dialect.write({ ...reply, signature: signatureOf(reply.thinking, blocks) }, usage, costOf(rules, usage));
  }

  const refusals = [];
  const server = createServer(async (request, response) => {
    if (request.url !== dialect.path) return response.writeHead(404).end();
    try {
      const frames = answer(await json(request));
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(frames.join(''));
    } catch ({ message }) {
      refusals.push(message);
      response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ error: { message } }));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    refusals,
    wait(seconds) {
      now += seconds;
    },
    stop: () => server.close().closeAllConnections(),
  };
}
