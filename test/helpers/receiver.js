import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { onTestFinished } from 'vitest';
import { until } from './stream.js';

export const SECRET = `whsec_${Buffer.from('a secret of twenty-four bytes or more').toString('base64')}`;

/** A receiver of webhooks. `answer` gives a status, or a status and headers, for the nth request. */
export async function startReceiver(answer = () => 204) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { headers, url } = request;
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    requests.push({ headers, url, body });
    response.writeHead(...[await receiver.answer(requests.length - 1)].flat()).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}/hook`;
  const receiver = {
    answer,
    requests,
    config: { url, secret: SECRET },
    until: (count) => until(() => requests.length >= count),
    /** Once there are this many, the events, each passed by the library's verifier. */
    async events(count, secret = SECRET) {
      await receiver.until(count);
      return requests.map(({ body, headers }) => new Webhook(secret).verify(body, headers));
    },
  };
  return receiver;
}
