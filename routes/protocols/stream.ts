import type { FastifyReply } from 'fastify';
import type { Delivery } from '../../src/protocol/chat-request.ts';
import type { Done, RunEvent, Step, StepDelta } from '../../src/protocol/events.ts';
import type { Reading } from '../../src/service/leg-reading.ts';
import type { RouteContext } from '../context.ts';
import { cancelOnDisconnect, cancelUnseen } from '../deliver.ts';
import { isLarge } from '../json-pieces.ts';
import { EventStream, type Frames, frame, joinFrames } from '../sse.ts';
import { type DeltaFrame, deltaFrameOf } from './delta-frames.ts';
import { type CallStep, isDelegating, type NoticeStep, type Piece, StepSplitter } from './pieces.ts';

export interface Failure {
  code: string;
  message: string;
}

/** How a protocol spells a run. Each method gives the JSON of any number of events. */
export interface Encoder {
  /** A last event that is not JSON. */
  readonly terminator?: string;
  /** Steps that it does not send can be withdrawn freely. By default it sends all. */
  sends?(step: Step): boolean;
  open(): object[];
  /** After a step's first delta, the events of the others may differ only in their text. */
  piece(piece: Piece): object[];
  /** For a protocol that has a place for notices. */
  notice?(step: NoticeStep): object[];
  /** Says how a child run is getting on. */
  progress?(step: CallStep): object[];
  /** Takes back a step that it has sent. If it cannot, the stream ends with an error and the run is cancelled. */
  withdraw?(step: Step): object[] | undefined;
  finish(done: Done): object[];
  fail(failure: Failure): object[];
}

export const WITHDRAWN: Failure = {
  code: 'answer_withdrawn',
  message: 'The answer so far was withdrawn, because it broke off or did not fit its schema. Ask again.',
};

export function streamRun(
  context: RouteContext,
  reply: FastifyReply,
  { reader, isNew }: Reading,
  encoder: Encoder,
  onDisconnect: Delivery['on_disconnect'],
): void {
  const runId = reader.runId;
  const splitter = new StepSplitter();
  const deltaFrames = new Map<number, DeltaFrame>();
  let opening = encoder.open();

  const eventsOf = ({ event, data }: RunEvent): object[] => {
    if (event === 'done') return encoder.finish(data);
    if (event === 'error') return encoder.fail({ code: data.code, message: data.content });
    const { step } = data;
    if ('delta' in step) return eventsOfDelta(step);
    deltaFrames.delete(step.index);
    if (splitter.withdraws(step)) return encoder.withdraw?.(step) ?? giveUp();
    if (!isNew(step) || encoder.sends?.(step) === false) return [];
    if (step.type === 'notice') return encoder.notice?.(step) ?? [];
    const events = splitter.replace(step).flatMap((piece) => encoder.piece(piece));
    return isDelegating(step) ? [...events, ...(encoder.progress?.(step) ?? [])] : events;
  };

  const eventsOfDelta = (delta: StepDelta): object[] => {
    const pieces = splitter.append(delta);
    const events = pieces.flatMap((piece) => encoder.piece(piece));
    const last = pieces.at(-1);
    if (last?.type === 'delta')
      deltaFrames.set(
        delta.index,
        deltaFrameOf((text) => encoder.piece({ ...last, delta: text })),
      );
    return events;
  };

  // The run would answer again, and call tools, with nobody to see it.
  const giveUp = (): object[] => {
    reader.stop();
    cancelUnseen(context, reply, runId);
    return encoder.fail(WITHDRAWN);
  };

  const encode = (event: RunEvent): Frames => {
    if (event.event === 'process_step' && 'delta' in event.data.step) {
      const { step } = event.data;
      const deltaFrame = deltaFrames.get(step.index);
      if (deltaFrame && !isLarge(step.delta)) return splitter.append(step).length > 0 ? deltaFrame(step.delta) : '';
    }
    const frames = [...opening, ...eventsOf(event)].map((data) => frame(data));
    opening = [];
    if (reader.finished && encoder.terminator) frames.push(`data: ${encoder.terminator}\n\n`);
    return joinFrames(frames);
  };

  reply.header('x-run-id', runId);
  if (onDisconnect === 'cancel') cancelOnDisconnect(context, reply, reader);
  new EventStream(reply, reader, context, encode);
}
