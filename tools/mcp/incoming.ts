import { createParser } from 'eventsource-parser';
import { markIntegers, tryParseExact } from '../../src/support/exact-json.ts';
import { isObject, tryParseJson, valueAt } from '../../src/support/json.ts';

// The SDK parses a server's messages itself, and tells neither a number's digits nor which response a message came in.
// So both are written into the message's text first.

/** A header on a request, which is never sent, and then a key in the `_meta` of each question in its response. */
export const CALL_TAG = 'stepstream-call';

/** Long integers in structured content get the marks that `unmarkIntegers` takes off. */
export function annotated(json: string, tag?: string): string {
  const isQuestion = tag !== undefined && /"elicitation\\?\/create"/.test(json);
  const mayBeRounded = json.includes('"structuredContent"') && /\d{16}/.test(json);
  const message = isQuestion || mayBeRounded ? tryParseJson(json) : undefined;
  if (!isObject(message)) return json;
  const { method, params, result } = message;
  if (method === 'elicitation/create' && isObject(params)) params._meta = { ...Object(params._meta), [CALL_TAG]: tag };
  if (mayBeRounded && isObject(result))
    result.structuredContent = markIntegers(valueAt(tryParseExact(json) ?? message, ['result', 'structuredContent']));
  return JSON.stringify(message);
}

/** The same for a body that is one message. */
export function annotatingMessage(tag?: string): TransformStream<Uint8Array, Uint8Array> {
  const chunks: Uint8Array[] = [];
  return new TransformStream({
    transform: (chunk) => void chunks.push(chunk),
    flush: (stream) => stream.enqueue(Buffer.from(annotated(new TextDecoder().decode(Buffer.concat(chunks)), tag))),
  });
}

/** And for a stream of events. An event's data may span lines, so each is read whole and written anew. */
export function annotatingEvents(tag?: string): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  const lines: string[] = [];
  const parser = createParser({
    onEvent({ id, event, data }) {
      if (id !== undefined) lines.push(`id: ${id}`);
      if (event) lines.push(`event: ${event}`);
      lines.push(`data: ${annotated(data, tag).replaceAll('\n', '\ndata: ')}`, '');
    },
    onRetry: (ms) => lines.push(`retry: ${ms}`),
  });
  return new TransformStream({
    transform(chunk, stream) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      if (lines.length > 0) stream.enqueue(Buffer.from(`${lines.splice(0).join('\n')}\n`));
    },
  });
}
