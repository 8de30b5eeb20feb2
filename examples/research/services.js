// Two services of yours, in one process: an archive that answers late, and a desk that hears of finished jobs.
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import { Webhook } from 'standardwebhooks';

const { WEBHOOK_SECRET, SERVICES_PORT = 4000, SEARCH_MS = 5000, PUBLIC_URL = 'http://127.0.0.1:3000' } = process.env;
const RECORDS = {
  sencha: 'Sencha is steamed, and brewed at 70 °C.',
  oolong: 'Oolong is partly oxidised, and brewed at 90 °C.',
  assam: 'Assam is fully oxidised, and brewed at the boil.',
};

const app = Fastify();
// A signature is of the body as it came, so bodies stay text.
app.addContentTypeParser('application/json', { parseAs: 'string' }, async (_, body) => body);

app.post('/searches', (request, reply) => {
  const { subject, notify } = JSON.parse(request.body);
  const [, record] = Object.entries(RECORDS).find(([name]) => subject.toLowerCase().includes(name)) ?? [];
  console.log(`Searching for ${subject}`);
  void callBack(notify, { result: record ?? 'The archive has nothing on that.' });
  return reply.code(202).send();
});

/** A callback that comes twice counts once, so it is safe to try until the server is there. */
async function callBack(url, callback) {
  for (let waitMs = Number(SEARCH_MS); ; waitMs = 1000) {
    await sleep(waitMs);
    const response = await fetch(url, { method: 'POST', body: JSON.stringify(callback) }).catch(() => undefined);
    if (response?.status < 500) return;
  }
}

const verifier = new Webhook(WEBHOOK_SECRET);
const seen = new Set();

app.post('/webhooks', async ({ body, headers }, reply) => {
  let event;
  try {
    event = verifier.verify(body, headers);
  } catch (error) {
    return reply.code(401).send(error.message);
  }
  // If this throws, the answer is a 500, and the webhook comes again.
  if (!seen.has(headers['webhook-id'])) await announce(event.data);
  seen.add(headers['webhook-id']);
  return reply.code(204).send();
});

async function announce({ run_id, status, content, files = [] }) {
  const texts = files.map(async ({ id }) => {
    const response = await fetch(`${PUBLIC_URL}/files/${id}/content`);
    if (!response.ok) throw new Error(`The file cannot be read: ${response.status}`);
    return response.text();
  });
  console.log([`Run ${run_id} is ${status}. ${content}`, ...(await Promise.all(texts))].join('\n\n'));
}

console.log(`The archive and the desk are at ${await app.listen({ host: '127.0.0.1', port: Number(SERVICES_PORT) })}`);
