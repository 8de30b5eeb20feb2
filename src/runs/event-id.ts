import { Refusal } from '../protocol/refusal.ts';
import { quote } from '../support/text.ts';

export const eventId = (runId: string, position: number): string => `${runId}:${position}`;

export function parseEventId(id: string): { runId: string; position: number } {
  const [, runId, position] = /^(\w+):(\d{1,9})$/.exec(id) ?? [];
  if (!runId) throw new Refusal('invalid_request', `Last-Event-ID ${quote(id)} is not an id that this server sent.`);
  return { runId, position: Number(position) };
}
