import type { ModelSink } from '../../src/model/provider.ts';
import { stringifyExact } from '../../src/support/exact-json.ts';
import { isObject, type JsonObject, tryParseJson } from '../../src/support/json.ts';
import { asObject, asText } from '../shared/loose-json.ts';

export interface StreamedCall {
  id: string;
  /** The sink's handle, once the call has a name. */
  handle?: number;
  /** Arguments that came before the name. */
  held: string;
  /** Its first fragment held all of its arguments. */
  cameWhole: boolean;
  signature: string;
}

/** Puts calls together from fragments, whose `index` and `id` may each be missing, empty or repeated. */
export class CallAssembler {
  /** In the order in which the sink learned of them. */
  readonly opened: StreamedCall[] = [];
  readonly #sink: ModelSink;
  readonly #byIndex = new Map<unknown, StreamedCall>();
  readonly #byId = new Map<string, StreamedCall>();
  #latest: StreamedCall | undefined;

  constructor(sink: ModelSink) {
    this.#sink = sink;
  }

  read(fragment: Readonly<JsonObject>): void {
    const called = asObject(fragment.function);
    const id = asText(fragment.id);
    const name = asText(called.name);
    const text = isObject(called.arguments) ? stringifyExact(called.arguments) : asText(called.arguments);

    const known = fragment.index == null ? (this.#byId.get(id) ?? this.#latest) : this.#byIndex.get(fragment.index);
    const call = known && !startsAnother(known, id, name, text) ? known : this.#start(fragment.index, id);
    call.id ||= id;
    call.signature ||= asText(asObject(asObject(fragment.extra_content).google).thought_signature);

    if (call.handle !== undefined) this.#sink.callArguments(call.handle, text);
    else {
      call.held += text;
      if (name) this.#open(call, name);
    }
  }

  #start(index: unknown, id: string): StreamedCall {
    const call = { id, held: '', cameWhole: false, signature: '' };
    this.#byIndex.set(index, call);
    if (id) this.#byId.set(id, call);
    this.#latest = call;
    return call;
  }

  #open(call: StreamedCall, name: string): void {
    // Groq writes `null` for a call without arguments.
    const text = call.held === 'null' ? '{}' : call.held;
    call.held = '';
    call.cameWhole = text.endsWith('}') && isObject(tryParseJson(text));
    call.handle = this.#sink.openCall(call.id, name);
    this.opened.push(call);
    this.#sink.callArguments(call.handle, text);
  }
}

/** A name alone proves nothing, since some servers repeat it on every fragment. */
function startsAnother(known: StreamedCall, id: string, name: string, text: string): boolean {
  if (!name || known.handle === undefined) return false;
  return (id !== '' && id !== known.id) || (known.cameWhole && text !== '');
}
