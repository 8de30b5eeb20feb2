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

/** The same for the body of a response, which is one message or a stream of events. */
export function annotating(inEvents: boolean, tag?: string): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  const annotate = (text: string) =>
    Buffer.from(
      inEvents
        ? text.replace(/(?<=^|[\r\n])(data: ?)([^\r\n]+)/g, (_, field, json) => field + annotated(json, tag))
        : annotated(text, tag),
    );
  let unsent = '';
  return new TransformStream({
    transform(chunk, stream) {
      const text = decoder.decode(chunk, { stream: true });
      const end = inEvents ? Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1 : 0;
      if (end > 0) stream.enqueue(annotate(unsent + text.slice(0, end)));
      unsent = end > 0 ? text.slice(end) : unsent + text;
    },
    flush: (stream) => stream.enqueue(annotate(unsent + decoder.decode())),
  });
}
