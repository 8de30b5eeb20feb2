import type { InternalMessage, Logged } from './entries.ts';

const revealedMessage = (message: InternalMessage): InternalMessage =>
  message.private?.hidden ? { ...message, private: { ...message.private, hidden: undefined } } : message;

/**
 * An entry as it would be if no tool were hidden, for an admin. A log of these folds to the same steps, with their
 * arguments and results, but not to the same event ids.
 */
export function revealed(entry: Logged): Logged[] {
  if (entry.type === 'call.hidden') return [];
  if (entry.type === 'call.opened') return [{ ...entry, hidden: undefined }];
  if (entry.type === 'run.started') return [{ ...entry, input: entry.input.map(revealedMessage) }];
  if (entry.type !== 'inbox.read' || entry.item.type !== 'report') return [entry];
  const calls = entry.item.calls?.map((call) => ({
    ...call,
    hidden: undefined,
    origin: { ...call.origin, hidden: undefined },
  }));
  return [{ ...entry, item: { ...entry.item, calls } }];
}
