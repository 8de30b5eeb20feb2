import type { Ending, RunEvent, Step } from '../../../src/protocol/events.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { type Frames, joinFrames } from '../../sse.ts';
import { errorOf, failureOf, failureOfEnding, type OpenAiFailure } from '../openai/errors.ts';
import { type Piece, StepSplitter } from '../pieces.ts';
import { WITHDRAWN } from '../stream.ts';
import { finalForCodex } from './codex.ts';
import { eventsOf } from './item-events.ts';
import { isText, type OutputItem, type TextStep, textItemOf } from './output.ts';
import { type Echo, FIELD_NAMES, failed, openedResponse, type Response, responseOf } from './response.ts';
import { type ResponseEvent, type Resumption, Sequence } from './sequence.ts';

/** The client that a response depends on, unless it is in the background. */
interface Attendant {
  isCodex: boolean;
  onWithdrawn(): void;
}

/** A leg as the events of Open Responses. Text and thinking go as they come, and calls once the run waits for them. */
export class ResponseEvents {
  readonly #reading: Reading;
  readonly #echo: Echo;
  readonly #sequence: Sequence;
  readonly #attendant: Attendant | undefined;
  readonly #splitter = new StepSplitter();
  /** An answer that must fit a schema is sent once it does. */
  readonly #holdsBack: boolean;
  /** The block of sequence numbers of each step, by its index. Block 0 is the opening's. */
  readonly #blocks = new Map<number, number>();
  readonly #closed: OutputItem[] = [];
  /** It stays open until a later step comes, because citations and mends follow its text. */
  #open: TextStep | undefined;
  #frames: Frames[] = [];

  constructor(reading: Reading, echo: Echo, resumption: Resumption, attendant?: Attendant) {
    this.#reading = reading;
    this.#echo = echo;
    this.#sequence = new Sequence(resumption);
    this.#attendant = attendant;
    this.#holdsBack = reading.reader.outline.hasResponseSchema;
    const response = openedResponse(reading, echo);
    this.#send({ type: 'response.created', response }, { type: 'response.in_progress', response });
  }

  readonly sends = (step: Step): step is TextStep => !this.#holdsBack && isText(step);

  /** What is ready before the run has given any event. */
  flush(): Frames {
    const frames = joinFrames(this.#frames);
    this.#frames = [];
    return frames;
  }

  readonly encode = (event: RunEvent): Frames => {
    if (event.event !== 'process_step') this.#end(event);
    else if (!('delta' in event.data.step)) this.#takeStep(event.data.step);
    else if (event.data.step.index === this.#open?.index) {
      // The token path.
      this.#splitter.append(event.data.step);
      return this.#sequence.delta(event.data.step.delta);
    } else for (const piece of this.#splitter.append(event.data.step)) this.#takePiece(piece);
    return this.flush();
  };

  #takeStep(step: Step): void {
    if (!this.#reading.isNew(step)) return;
    if (step.index > (this.#open?.index ?? Infinity) && this.#open?.status !== 'streaming') this.#close();
    if (!this.sends(step)) return;
    if (!this.#blocks.has(step.index)) this.#blocks.set(step.index, this.#blocks.size + 1);
    const wasSeen = this.#splitter.withdraws(step) || this.#sequence.resumesIn(this.#blockOf(step));
    if (step.status === 'discarded' && wasSeen) this.#withdraw();
    else for (const piece of this.#splitter.replace(step)) this.#takePiece(piece);
    if (step.index === this.#open?.index) this.#open = step;
  }

  #takePiece(piece: Piece): void {
    if (piece.type === 'delta') this.#frames.push(this.#sequence.delta(piece.delta));
    if (piece.type !== 'start' || !isText(piece.step)) return;
    this.#open = piece.step;
    this.#sequence.skipTo(this.#blockOf(piece.step));
    this.#sendOpening(this.#itemOf(piece.step));
  }

  #sendOpening(item: OutputItem): void {
    const { opening, delta } = eventsOf(item, this.#closed.length);
    this.#send(...opening);
    if (delta) this.#sequence.startDeltas(delta);
  }

  #close(step = this.#open): void {
    if (!step) return;
    const item = this.#itemOf(step);
    const { closing } = eventsOf(item, this.#closed.length);
    this.#sequence.skipToEndOf(this.#blockOf(step), closing.length);
    this.#send(...closing);
    this.#closed.push(item);
    this.#open = undefined;
  }

  #end(ending: Ending): void {
    const failure = ending.event === 'error' && failureOfEnding(ending, this.#reading, FIELD_NAMES);
    // The response has not ended: only this connection has.
    if (failure && ending.id === undefined && !this.#final(failure))
      return void this.#frames.push(this.#sequence.aside(errorEvent(failure)));
    this.#close();
    this.#sequence.skipTo(this.#blocks.size + 1);
    const response = responseOf(this.#reading, this.#echo, ending);
    for (const item of response.output.slice(this.#closed.length)) this.#sendWhole(item);
    if (failure) this.#fail(response, failure);
    else this.#send({ type: `response.${response.status === 'cancelled' ? 'incomplete' : response.status}`, response });
  }

  #sendWhole(item: OutputItem): void {
    const { text, closing } = eventsOf(item, this.#closed.length);
    this.#sendOpening(item);
    this.#frames.push(this.#sequence.delta(text));
    this.#send(...closing);
    this.#closed.push(item);
  }

  /** No event takes text back, so the stream fails. Its numbers stay in the withdrawn block: a reconnect fails too. */
  #withdraw(): void {
    this.#reading.reader.stop();
    this.#attendant?.onWithdrawn();
    const failure = failureOf(WITHDRAWN, this.#reading);
    this.#sequence.skipWhatIsKnown();
    if (this.#open) this.#close({ ...this.#open, status: 'discarded', content: '' });
    this.#fail({ ...openedResponse(this.#reading, this.#echo), output: this.#closed }, failure);
  }

  #fail(response: Response, failure: OpenAiFailure): void {
    const told = this.#final(failure) ?? failure;
    this.#send(errorEvent(told), { type: 'response.failed', response: failed(response, told) });
  }

  #final(failure: OpenAiFailure): OpenAiFailure | undefined {
    return this.#attendant?.isCodex ? finalForCodex(failure) : undefined;
  }

  #send(...events: ResponseEvent[]): void {
    for (const event of events) this.#frames.push(this.#sequence.event(event));
  }

  #itemOf(step: TextStep): OutputItem {
    const { reader } = this.#reading;
    return textItemOf(reader.runId, step, reader.steps());
  }

  #blockOf({ index }: Step): number {
    return this.#blocks.get(index) ?? 0;
  }
}

/** The specification nests the details, and OpenAI's types do not. */
function errorEvent(failure: OpenAiFailure): ResponseEvent {
  const { error } = errorOf(failure);
  return { ...error, type: 'error', error };
}
