import { Refusal } from '../protocol/refusal.ts';
import { quote } from '../support/text.ts';

export const eventId = (runId: string, position: number): string => `${runId}:${position}`;

/** `expectedRun` is the run that the request is about, where it names one. */
export function parseEventId(id: string, expectedRun?: string): { runId: string; position: number } {
  const [, runId, position] = /^(\w+):(\d{1,9})$/.exec(id) ?? [];
  if (!runId) throw new Refusal('invalid_request', `Last-Event-ID ${quote(id)} is not an id that this server sent.`);
  if (expectedRun && runId !== expectedRun)
    throw new Refusal('invalid_request', 'Last-Event-ID belongs to another run.');
  return { runId, position: Number(position) };
}
