import type { Ending, RunEvent } from '../src/protocol/events.ts';
import { connectionLost } from './errors.ts';
import { readEvents } from './events.ts';
import { type Call, type ClientOptions, idleTimeoutOf, pathOf, send } from './http.ts';
import { retryWhileUnavailable } from './retry.ts';

export interface Listener {
  onOpen(runId: string): void;
  onEvents(events: RunEvent[]): void;
  onRetry(): void;
}

/**
 * Follows one stream to its ending, through any number of connections. The first call is repeated, under its
 * idempotency key, only until the server has taken it; from then on the run is followed by its id.
 */
export function connect(
  options: ClientOptions,
  first: Call,
  query: object,
  signal: AbortSignal,
  listener: Listener,
): Promise<Ending | undefined> {
  let call = first;
  let lastId = first.headers?.['last-event-id'];

  async function attempt(progressed: () => void): Promise<Ending | undefined> {
    if (signal.aborted) return undefined;
    const controller = new AbortController();
    const abort = () => controller.abort();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expectMore = () => {
      clearTimeout(timer);
      timer = setTimeout(abort, idleTimeoutOf(options));
    };
    let ending: Ending | undefined;
    signal.addEventListener('abort', abort);
    try {
      expectMore();
      const headers = { ...call.headers, ...(lastId && { 'last-event-id': lastId }) };
      const response = await send(options, { ...call, headers, signal: controller.signal });
      const runId = response.headers.get('x-run-id');
      if (!runId || !response.body) throw connectionLost();
      call = { path: pathOf(['runs', runId, 'events'], query) };
      listener.onOpen(runId);
      await readEvents(response.body, (read) => {
        expectMore();
        progressed();
        // An error without an id is not the run's ending: the run goes on once the server can store it.
        const events = read.filter(({ event, id }) => event === 'process_step' || id);
        for (const event of events) {
          lastId = event.id ?? lastId;
          if (event.event !== 'process_step') ending = event;
        }
        if (events.length > 0) listener.onEvents(events);
      });
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
    if (ending || signal.aborted) return ending;
    throw connectionLost();
  }

  return retryWhileUnavailable(attempt, options.giveUpAfterMs, listener.onRetry);
}
