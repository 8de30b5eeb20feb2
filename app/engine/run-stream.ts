import type { Logger } from 'pino';
import type { z } from 'zod';
import { StepstreamError } from '../../client/errors.ts';
import type { Core } from '../../src/core.ts';
import type { Reader } from '../../src/live/reader.ts';
import type { Caller } from '../../src/policy/caller.ts';
import type { Delivery } from '../../src/protocol/chat-request.ts';
import type { Ending, RunEvent } from '../../src/protocol/events.ts';
import { describeIssues } from '../../src/protocol/problems.ts';
import { nextTurn } from '../../src/support/event-loop.ts';
import { forProgram } from './calls.ts';
import type { Result, RunStream } from './types.ts';

export interface Following extends Delivery {
  caller: Caller;
  signal?: AbortSignal;
  wait?: boolean;
  /** The request's `response_schema`, where that was zod's. */
  outputSchema?: z.ZodType;
}

export function streamOf<Output>(
  { runs, files }: Core,
  logger: Logger,
  first: Reader,
  { caller, signal, wait, outputSchema, on_disconnect, stream_mode: mode }: Following,
): RunStream<Output> {
  const { runId, after } = first;
  let unread: Reader | undefined = first;
  const cancel = () => runs.cancel(caller, runId).catch((error) => logger.warn({ err: error }, 'cancel failed'));
  if (signal?.aborted) cancel();
  signal?.addEventListener('abort', cancel);

  // A reader keeps its run in memory, so one that nobody has taken up when the run ends or pauses is let go.
  const settled = endingOf(first.fork({ wait: false })).finally(() => {
    // One who waits through pauses may still want to cancel.
    if (!wait) signal?.removeEventListener('abort', cancel);
    nextTurn().then(() => take()?.close());
  });
  settled.catch(() => {});
  const followAgain = () => runs.follow(caller, runId, { after, mode, wait });

  function take(): Reader | undefined {
    const reader = unread;
    unread = undefined;
    return reader;
  }

  async function shown(event: RunEvent): Promise<RunEvent> {
    // A copy, because the program may change what it is given.
    const copy = structuredClone(await files.inline(event));
    return outputSchema && copy.event === 'done' ? withParsedOutput(copy, outputSchema) : copy;
  }

  async function* events(): AsyncGenerator<RunEvent> {
    let reader: Reader | undefined;
    try {
      reader = take() ?? (await followAgain());
      for await (const event of reader) {
        yield await shown(event);
        if (event.event !== 'process_step') return;
      }
      throw reader.whyNoEnding;
    } catch (error) {
      throw forProgram(error);
    } finally {
      if (on_disconnect === 'cancel' && reader?.awaitsEnding) await cancel();
    }
  }

  async function result(): Promise<Result<Output>> {
    const ended = wait ? followAgain().then(endingOf) : settled;
    const { event, data } = (await ended.then(shown).catch((error) => Promise.reject(forProgram(error)))) as Ending;
    if (event === 'error') throw new StepstreamError(data.code, data.content, undefined, data);
    return data as Result<Output>;
  }

  return { runId, result, [Symbol.asyncIterator]: events as RunStream<Output>[typeof Symbol.asyncIterator] };
}

export async function endingOf(reader: Reader): Promise<Ending> {
  const ending = await reader.ending();
  if (ending) return ending;
  throw reader.whyNoEnding;
}

/** The loop has held the answer to the JSON Schema, which has no place for refinements and transforms. */
async function withParsedOutput(ending: Ending & { event: 'done' }, schema: z.ZodType): Promise<Ending> {
  const { output, stop_reason, sources, pending, ...summary } = ending.data;
  if (output === undefined) return ending;
  const parsed = await schema.safeParseAsync(output);
  if (parsed.success) return { ...ending, data: { ...ending.data, output: parsed.data } };
  const content = `The answer does not fit response_schema: ${describeIssues(parsed.error.issues).join('; ')}`;
  return { ...ending, event: 'error', data: { ...summary, code: 'invalid_output', content, retryable: false } };
}
