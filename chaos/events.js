import { createParser } from 'eventsource-parser';

/** The events of an SSE response. `onBytes` hears of heartbeats too. */
export async function* eventsOf(response, onBytes = () => {}) {
  const events = [];
  const parser = createParser({ onEvent: (event) => events.push({ ...event, data: JSON.parse(event.data) }) });
  const decoder = new TextDecoder();
  for await (const bytes of response.body) {
    onBytes();
    parser.feed(decoder.decode(bytes, { stream: true }));
    yield* events.splice(0);
  }
}

export const streamedField = ({ type }) => (type === 'tool_call' ? 'arguments' : 'content');

/** The one rule of the API. */
export function apply(steps, step) {
  if (step.delta === undefined) steps[step.index] = step;
  else steps[step.index][streamedField(step)] += step.delta;
}
