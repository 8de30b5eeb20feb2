import { type Dispatcher, request } from 'undici';
import type { DeliveryFailure, Receiver } from '../../src/core.ts';
import { once } from '../../src/support/caches.ts';
import { clock } from '../../src/support/clock.ts';
import { requestFault } from '../../src/support/connection-faults.ts';
import { retryAfterMs } from '../../src/support/retry-after.ts';
import { basicAuth } from '../../src/support/urls.ts';
import type { CheckedWebhook } from './config.ts';

/** The least that Standard Webhooks recommends. */
const ATTEMPT_TIMEOUT_MS = 15_000;

const library = once(() => import('standardwebhooks'));

export const receiverOf = (config: CheckedWebhook, dispatcher: Dispatcher): Receiver => ({
  name: config.name,
  events: config.events,
  send: (webhook, stopped) => send(config, webhook, dispatcher, stopped),
});

/** One attempt, with a timestamp and a signature of its own. */
async function send(
  receiver: CheckedWebhook,
  { id, body }: { id: string; body: string },
  dispatcher: Dispatcher,
  stopped: AbortSignal,
): Promise<DeliveryFailure | undefined> {
  const timeout = new AbortController();
  const abort = () => timeout.abort();
  const timer = clock.after(ATTEMPT_TIMEOUT_MS, abort).unref();
  stopped.addEventListener('abort', abort);
  try {
    const headers = {
      ...(await signatureHeaders(receiver, id, body)),
      ...basicAuth(new URL(receiver.url)),
      ...FIXED_HEADERS,
    };
    const response = await request(receiver.url, { method: 'POST', headers, body, dispatcher, signal: timeout.signal });
    // Only so that the connection can be used again. The status has said it all.
    await response.body.dump().catch(() => {});
    return failureOf(response);
  } catch (error) {
    if (timeout.signal.aborted) return { code: 'timeout', reason: `No answer came within ${ATTEMPT_TIMEOUT_MS} ms.` };
    return { code: 'unreachable', reason: `The receiver cannot be reached: ${requestFault(error)}` };
  } finally {
    clock.cancel(timer);
    stopped.removeEventListener('abort', abort);
  }
}

const FIXED_HEADERS = { 'content-type': 'application/json', 'user-agent': 'Stepstream' };

async function signatureHeaders({ secret }: CheckedWebhook, id: string, body: string) {
  const { Webhook } = await library();
  const now = new Date(clock.now());
  return {
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': secret.map((each) => new Webhook(each).sign(id, now, body)).join(' '),
  };
}

function failureOf({ statusCode: status, headers }: Dispatcher.ResponseData): DeliveryFailure | undefined {
  if (status < 300) return undefined;
  const advice = status < 400 ? ' Redirects are not followed: give the final address as url.' : '';
  return {
    code: String(status),
    reason: `The receiver answered ${status}.${advice}`,
    retryAfterMs: retryAfterMs(headers['retry-after']?.toString()),
    isFinal: status === 410,
  };
}
