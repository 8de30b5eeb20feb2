import type { Logger } from 'pino';
import type { Outbox, Subscriber, Webhook } from '../store/outbox.ts';
import { clock } from '../support/clock.ts';
import { backoff, repeat, withinTime } from '../support/timers.ts';

const HOUR_MS = 3_600_000;
const TRY_FOR_MS = 24 * HOUR_MS;
const KEEP_GIVEN_UP_MS = 7 * 24 * HOUR_MS;
/** A server that was down all day may well come back a little before its receiver. */
const FEWEST_ATTEMPTS = 10;
const FIRST_RETRY_MS = 1000;
const POLL_MS = 1000;
/** For each receiver, on each node. */
const AT_ONCE = 8;
/** After this, any node may try again, also if this one lives and could not store what came of its attempt. */
const CLAIM_MS = 60_000;
/** Enough for a healthy receiver to hear of the last runs. What is left stays in the outbox. */
const LAST_CALL_MS = 500;

export interface Receiver extends Subscriber {
  /** Returns nothing if the receiver has taken the webhook. It ends well within a minute, and never rejects. */
  send(webhook: { id: string; body: string }, stopped: AbortSignal): Promise<DeliveryFailure | undefined>;
}

export interface DeliveryFailure {
  /** For the metrics: the status, `timeout` or `unreachable`. */
  code: string;
  /** It has none of the receiver's words, nor its path, which may hold a secret. */
  reason: string;
  retryAfterMs?: number;
  isFinal?: boolean;
}

/** What the metrics count. */
export interface WebhookMeter {
  delivered(receiver: string): void;
  failed(receiver: string, code: string): void;
  givenUp(receiver: string): void;
}

export interface WebhookOptions {
  receivers: Receiver[];
  meter: WebhookMeter;
}

type Dependencies = WebhookOptions & { outbox: Outbox; node: string; logger: Logger };

/** Delivers what is in the outbox for this node's receivers. Any number of nodes may do it at once. */
export function startWebhooks(deps: Dependencies): { stop(): Promise<void> } {
  const { outbox, receivers, logger } = deps;
  if (receivers.length === 0) return { stop: async () => {} };
  const senders = receivers.map((receiver) => new Sender(receiver, deps));
  outbox.onAdded = () => {
    for (const sender of senders) sender.wake();
  };
  const poll = repeat(() => outbox.freeAbandoned().then(outbox.onAdded, noteOutage(logger)), POLL_MS);
  return {
    async stop() {
      await withinTime(Promise.all([poll.stop(), ...senders.map((sender) => sender.untilIdle())]), LAST_CALL_MS).catch(
        () => {},
      );
      for (const sender of senders) sender.stop();
    },
  };
}

/** Gives up the webhooks of receivers that have left every node's config, and forgets old failures. */
export async function tidyOutbox({ outbox, receivers, meter, logger }: Omit<Dependencies, 'node'>): Promise<void> {
  for (const webhook of await outbox.unclaimedSince(clock.now() - TRY_FOR_MS)) {
    // After a day with all nodes down, one that is still wanted gets its attempts.
    if (receivers.some(({ name }) => name === webhook.receiver)) continue;
    const reason = 'No node has this receiver in its config any more.';
    if (!(await outbox.noteFailure(webhook, reason))) continue;
    meter.givenUp(webhook.receiver);
    logger.error({ ...logFieldsOf(webhook), reason }, 'webhook given up');
  }
  await outbox.forgetGivenUpBefore(clock.now() - KEEP_GIVEN_UP_MS);
}

/** The deliveries to one receiver. They share nothing with another's, so a slow receiver holds up only itself. */
class Sender {
  readonly #receiver: Receiver;
  readonly #deps: Dependencies;
  readonly #attempts = new Map<string, Promise<void>>();
  readonly #stopped = new AbortController();
  #search: Promise<void> | undefined;
  #mayHaveMore = false;

  constructor(receiver: Receiver, deps: Dependencies) {
    this.#receiver = receiver;
    this.#deps = deps;
  }

  wake(): void {
    this.#mayHaveMore = true;
    if (this.#search || this.#attempts.size >= AT_ONCE || this.#stopped.signal.aborted) return;
    this.#mayHaveMore = false;
    this.#search = this.#startDue()
      .catch(noteOutage(this.#deps.logger))
      .finally(() => {
        this.#search = undefined;
        if (this.#mayHaveMore) this.wake();
      });
  }

  async untilIdle(): Promise<void> {
    while (this.#search || this.#attempts.size > 0) await Promise.all([this.#search, ...this.#attempts.values()]);
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #startDue(): Promise<void> {
    const { outbox, node, logger } = this.#deps;
    const room = AT_ONCE - this.#attempts.size;
    const due = await outbox.due(this.#receiver.name, room);
    const start = async (found: Webhook) => {
      const body = await outbox.claim(found, node, clock.now() + CLAIM_MS);
      if (body === undefined || this.#attempts.has(found.id) || this.#stopped.signal.aborted) return;
      const attempt = this.#attempt({ ...found, attempts: found.attempts + 1 }, body).catch(noteOutage(logger));
      this.#attempts.set(
        found.id,
        attempt.finally(() => {
          this.#attempts.delete(found.id);
          if (this.#mayHaveMore) this.wake();
        }),
      );
    };
    await Promise.all(due.map(start));
    if (due.length === room) this.#mayHaveMore = true;
  }

  async #attempt(webhook: Webhook, body: string): Promise<void> {
    const { outbox, meter, logger } = this.#deps;
    const { signal } = this.#stopped;
    const failure = await this.#receiver.send({ id: webhook.id, body }, signal);
    if (signal.aborted) return;
    if (!failure) {
      meter.delivered(webhook.receiver);
      return outbox.noteDelivery(webhook);
    }
    const retryAt = nextAttemptAt(webhook, failure);
    const fields = { ...logFieldsOf(webhook), reason: failure.reason };
    meter.failed(webhook.receiver, failure.code);
    if (!(await outbox.noteFailure(webhook, failure.reason, retryAt))) return;
    if (retryAt) return logger.warn({ ...fields, retry_at: new Date(retryAt).toISOString() }, 'webhook failed');
    meter.givenUp(webhook.receiver);
    logger.error(fields, 'webhook given up');
  }
}

/** An attempt comes when the day is up, whatever the receiver has asked for. It is the last, unless there were too few. */
function nextAttemptAt(
  { createdAt, attempts }: Webhook,
  { isFinal, retryAfterMs = 0 }: DeliveryFailure,
): number | undefined {
  const [now, deadline] = [clock.now(), createdAt + TRY_FOR_MS];
  if (isFinal || (now >= deadline && attempts >= FEWEST_ATTEMPTS)) return undefined;
  // So that what failed together does not come back together.
  const waitMs = backoff(attempts - 1, FIRST_RETRY_MS, HOUR_MS) * (1 - Math.random() / 4);
  if (now >= deadline) return now + Math.ceil(waitMs);
  return Math.min(now + Math.ceil(Math.max(waitMs, retryAfterMs)), deadline);
}

const logFieldsOf = ({ receiver, id, type, runId, attempts }: Webhook) => ({
  receiver,
  webhook_id: id,
  type,
  run_id: runId,
  attempts,
});

const noteOutage = (logger: Logger) => (error: unknown) => logger.warn({ err: error }, 'the outbox cannot be reached');
