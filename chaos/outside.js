import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { randomFor } from './random.js';

// The services that a deployment talks to: one that receives webhooks, and one that does jobs and calls back.

const REFUSED_SHARE = 0.1;
const LONGEST_JOB_MS = 1000;
const POLL_MS = 50;

/** Refuses some attempts. `attempts` has every one, with its `event` if the signature was right. */
export async function startReceiver(random) {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const attempts = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const attempt = { id: request.headers['webhook-id'], body, isTaken: !random.chance(REFUSED_SHARE) };
    attempts.push(attempt);
    try {
      attempt.event = new Webhook(secret).verify(body, request.headers);
    } catch {}
    response.writeHead(attempt.isTaken ? 204 : 500).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, secret, attempts };
}

/** Calls back for each job that a tool has noted, at times before that tool has deferred. Gives the statuses by label. */
export function startRenderer({ jobs, nginx }, seed) {
  const statuses = new Map();
  async function render({ label, token }) {
    await sleep(randomFor(seed, label).below(LONGEST_JOB_MS));
    const body = JSON.stringify({ result: `did ${label}` });
    while (!statuses.has(label)) {
      try {
        const signal = AbortSignal.timeout(2000);
        const response = await nginx.fetch(`${nginx.url}/callbacks?token=${token}`, { method: 'POST', body, signal });
        await response.text();
        if (response.status < 500) statuses.set(label, response.status);
      } catch {}
      await sleep(POLL_MS);
    }
  }
  let taken = 0;
  setInterval(() => {
    const fresh = jobs().slice(taken);
    taken += fresh.length;
    for (const job of fresh) render(job);
  }, POLL_MS);
  return statuses;
}
