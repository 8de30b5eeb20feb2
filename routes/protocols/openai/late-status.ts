import type { FastifyReply } from 'fastify';
import type { Ending, Step } from '../../../src/protocol/events.ts';
import { streamedText } from '../../../src/protocol/stream.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { clock } from '../../../src/support/clock.ts';
import type { RouteContext } from '../../context.ts';
import { onDisconnect } from '../../deliver.ts';

/**
 * Holds back a stream's status line until there is text to send, since SDKs act on an error's status and hardly on
 * one inside a 200. It waits no longer than a heartbeat, which is as long as proxies are told to expect silence.
 *
 * Returns the run's ending if that came first. The reading's own reader is not moved, and closes with the reply.
 */
export async function endingBeforeOutput(
  { settings }: RouteContext,
  reply: FastifyReply,
  { reader, isNew }: Reading,
  sends: (step: Step) => boolean,
): Promise<Ending | undefined> {
  // A reply that turns out to be an error has no stream to do this.
  reply.raw.on('close', () => reader.close());
  const scout = reader.fork();
  const timer = clock.after(settings.heartbeatMs, () => scout.close());
  reply.header('x-run-id', reader.runId);
  onDisconnect(reply, () => scout.close());
  const shown = new Set<number>();
  try {
    for await (const event of scout) {
      if (event.event !== 'process_step') return event;
      const { step } = event.data;
      if (!('delta' in step) && step.status !== 'discarded' && isNew(step) && sends(step)) shown.add(step.index);
      if (shown.has(step.index) && ('delta' in step || (step.status !== 'discarded' && streamedText(step)))) break;
    }
    return undefined;
  } finally {
    clock.cancel(timer);
  }
}
