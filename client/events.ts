import type { RunEvent } from '../src/protocol/events.ts';

/** Reads a stream to its end. `onEvents` is called for every read, even one that held only a heartbeat. */
export async function readEvents(
  body: ReadableStream<Uint8Array>,
  onEvents: (events: RunEvent[]) => void,
): Promise<void> {
  let fields: Record<string, string> = {};
  for await (const lines of readLines(body)) {
    const events: RunEvent[] = [];
    for (const line of lines) {
      const colon = line.indexOf(': ');
      if (colon > 0) fields[line.slice(0, colon)] = line.slice(colon + 2);
      if (line) continue;
      if (fields.data) events.push({ ...fields, data: JSON.parse(fields.data) } as RunEvent);
      fields = {};
    }
    onEvents(events);
  }
}

/** The whole lines that each read has brought. A broken connection ends them, and leaving the loop closes it. */
export async function* readLines(body: ReadableStream<Uint8Array>): AsyncIterable<string[]> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  try {
    for (let partial = ''; ; ) {
      const { done, value } = await reader.read().catch(() => ({ done: true, value: undefined }));
      if (done) return;
      // Only the new text is searched, so a very long line costs no more than its length.
      const lines = decoder.decode(value, { stream: true }).split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      yield lines;
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
