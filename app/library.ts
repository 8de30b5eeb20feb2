import { Readable } from 'node:stream';
import type { Reader } from '../src/live/reader.ts';
import { type Caller, LOCAL_OWNER } from '../src/policy/caller.ts';
import { type ChatRequestInput, chatRequestSchema, type Delivery } from '../src/protocol/chat-request.ts';
import type { RunEvent } from '../src/protocol/events.ts';
import { type FileInfo, filesQuery } from '../src/protocol/files.ts';
import type { Page } from '../src/protocol/pages.ts';
import { parseRequest } from '../src/protocol/problems.ts';
import { type ResumeRequestInput, resumeRequestSchema } from '../src/protocol/resume-request.ts';
import { parseEventId } from '../src/protocol/stream.ts';
import { startRuntime } from './runtime.ts';
import { type Options, setupOf } from './setup.ts';

export interface CallOptions {
  /** Whose run it is. */
  owner?: string;
  claims?: Record<string, unknown>;
  /** With these, the config's roles apply. Without, everything may be used, and no role's approval can be given. */
  roles?: string[];
  /** Cancels the run. The events go on to its ending. */
  signal?: AbortSignal;
  idempotencyKey?: string;
}

/** A run's events, as the SSE stream has them. Leaving the loop early is a disconnect. */
export interface RunStream extends AsyncIterable<RunEvent> {
  runId: string;
}

export interface Engine {
  /** Takes the body of `POST /chat`. What that would refuse, this throws, with the same `code`. */
  chat(request: ChatRequestInput, options?: CallOptions): Promise<RunStream>;
  resume(runId: string, request?: ResumeRequestInput, options?: CallOptions): Promise<RunStream>;
  follow(runId: string, options?: CallOptions & { lastEventId?: string }): Promise<RunStream>;
  cancel(runId: string, options?: CallOptions): Promise<void>;
  files: {
    upload(data: Uint8Array | AsyncIterable<Uint8Array>, options: CallOptions & { name: string }): Promise<FileInfo>;
    list(options?: CallOptions & { limit?: number; cursor?: string | null }): Promise<Page<FileInfo>>;
    get(id: string, options?: CallOptions): Promise<FileInfo>;
    content(id: string, options?: CallOptions): Promise<AsyncIterable<Uint8Array>>;
    delete(id: string, options?: CallOptions): Promise<void>;
  };
  close(): Promise<void>;
}

/** The loop, without an HTTP server. */
export async function createEngine(options: Options = {}): Promise<Engine> {
  const setup = setupOf({
    ...options,
    env: { LOG_LEVEL: 'warn', RATE_LIMIT_PER_MINUTE: '0', ...(options.env ?? process.env) },
  });
  const { core, logger, close } = await startRuntime(setup);
  const { runs, pauses, files } = core;

  function streamOf(reader: Reader, { on_disconnect }: Delivery, { signal, ...who }: CallOptions): RunStream {
    const { runId } = reader;
    const cancel = () =>
      runs.cancel(callerOf(who), runId).catch((error) => logger.warn({ err: error }, 'cancel failed'));
    if (signal?.aborted) cancel();
    signal?.addEventListener('abort', cancel);
    async function* events(): AsyncGenerator<RunEvent> {
      try {
        for await (const event of reader) {
          // A copy, because the program may change what it is given.
          yield structuredClone(await files.inline(event));
          if (event.event !== 'process_step') return;
        }
        throw reader.whyNoEnding;
      } finally {
        signal?.removeEventListener('abort', cancel);
        if (on_disconnect === 'cancel' && reader.awaitsEnding) await cancel();
      }
    }
    return { runId, [Symbol.asyncIterator]: events };
  }

  return {
    async chat(request, call = {}) {
      const body = parseRequest(chatRequestSchema, asSent(request));
      const caller = callerOf(call);
      const runId = await runs.start(caller, body, { idempotencyKey: call.idempotencyKey });
      return streamOf(await runs.followStarted(caller, runId, { mode: body.stream_mode }), body, call);
    },
    async resume(runId, request = {}, call = {}) {
      const body = parseRequest(resumeRequestSchema, asSent(request));
      return streamOf(
        await pauses.resume(callerOf(call), runId, body, {
          mode: body.stream_mode,
          idempotencyKey: call.idempotencyKey,
        }),
        body,
        call,
      );
    },
    async follow(runId, { lastEventId, ...call } = {}) {
      const after = lastEventId ? parseEventId(lastEventId, runId).position : 0;
      return streamOf(await runs.follow(callerOf(call), runId, { after }), {}, call);
    },
    async cancel(runId, call = {}) {
      await runs.cancel(callerOf(call), runId);
    },
    files: {
      upload: (data, { name, signal, ...call }) =>
        files.upload(callerOf(call), {
          name,
          signal,
          bytes: data instanceof Uint8Array ? Readable.from([data]) : data,
        }),
      list: async ({ limit, cursor, ...call } = {}) =>
        files.list(callerOf(call), parseRequest(filesQuery, { limit, cursor })),
      get: (id, call = {}) => files.read(callerOf(call), id),
      content: async (id, call = {}) => (await files.content(callerOf(call), id)).bytes,
      delete: (id, call = {}) => files.delete(callerOf(call), id),
    },
    close,
  };
}

const callerOf = ({ owner = LOCAL_OWNER, claims, roles }: CallOptions): Caller => ({ owner, claims, roles });

/** A run must be the same before and after it is read back from its log. */
const asSent = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
