import { Readable } from 'node:stream';
import type { z } from 'zod';
import type { Reader } from '../../src/live/reader.ts';
import { noQuery } from '../../src/protocol/admin.ts';
import { callbackSchema, withNullAsText } from '../../src/protocol/callbacks.ts';
import { chatRequestSchema, checkDelivery, type Delivery } from '../../src/protocol/chat-request.ts';
import { type FileForm, filesQuery } from '../../src/protocol/files.ts';
import { parseRequest } from '../../src/protocol/problems.ts';
import { branchRunsQuery, conversationsQuery, messagesQuery, runQuery, runsQuery } from '../../src/protocol/queries.ts';
import { Refusal } from '../../src/protocol/refusal.ts';
import { conversationPatchSchema, feedbackSchema } from '../../src/protocol/resources.ts';
import { resumeRequestSchema } from '../../src/protocol/resume-request.ts';
import { parseEventId } from '../../src/protocol/stream.ts';
import { ownUsageQuery } from '../../src/protocol/usage.ts';
import { messageOf } from '../../src/support/errors.ts';
import { asJson } from '../../src/support/json.ts';
import { isZodLike, jsonSchemaOf } from '../../tools/function-tool.ts';
import { type Runtime, startRuntime } from '../runtime.ts';
import { type Options, setupOf } from '../setup.ts';
import { adminEngine } from './admin.ts';
import { type CallOptions, callsOn, linesFor, queryOf } from './calls.ts';
import { endingOf, type Following, streamOf } from './run-stream.ts';
import type { Engine, EngineRequest } from './types.ts';

/** What differs from a server, unless the settings say otherwise. */
export const ENGINE_DEFAULTS = { LOG_LEVEL: 'warn', RATE_LIMIT_PER_MINUTE: '0' };

/** The loop, without an HTTP server. */
export async function createEngine(options: Options = {}): Promise<Engine> {
  const setup = setupOf({ ...options, env: { ...ENGINE_DEFAULTS, ...(options.env ?? process.env) } });
  return engineFor(await startRuntime(setup));
}

/** @internal Its types would bring our additions to Fastify's into a user's program. */
export function engineFor(runtime: Runtime): Engine {
  const { core, logger, close } = runtime;
  const callAs = callsOn(runtime);
  const { runs, pauses, callbacks, conversations, files, accounts, owners, connections, catalog } = core;
  /** A copy, because the program may change what it is given. */
  const shown = async <Value>(value: Value, form?: FileForm) => structuredClone(await files.inline(value, form));

  function deliver(reader: Reader, { background }: Delivery, following: Following) {
    if (!background) return streamOf(core, logger, reader, following);
    // Its signal can still cancel the run, for which someone must watch for the end.
    if (following.signal) streamOf(core, logger, reader.fork(), following);
    return reader.leave();
  }

  return {
    chat: ((request: EngineRequest<unknown>, options: CallOptions = {}) =>
      callAs(options, async (caller) => {
        const { signal, idempotencyKey } = options;
        const outputSchema = isZodLike(request?.response_schema) ? request.response_schema : undefined;
        const sent = outputSchema ? { ...request, response_schema: responseSchemaOf(outputSchema) } : request;
        const body = parseRequest(chatRequestSchema, asJson(sent));
        const { stream_mode, on_disconnect } = body;
        checkDelivery(body);
        const runId = await runs.start(caller, body, { idempotencyKey });
        const reader = await runs.followStarted(caller, runId, { mode: stream_mode });
        return deliver(reader, body, { caller, signal, outputSchema, stream_mode, on_disconnect });
      })) as Engine['chat'],
    resume: ((runId: string, request = {}, options: CallOptions = {}) =>
      callAs(options, async (caller) => {
        const { signal, idempotencyKey } = options;
        const body = parseRequest(resumeRequestSchema, asJson(request));
        checkDelivery(body);
        const reader = await pauses.resume(caller, runId, body, { mode: body.stream_mode, idempotencyKey });
        return deliver(reader, body, { ...body, caller, signal });
      })) as Engine['resume'],
    follow: (runId, options = {}) =>
      callAs(options, async (caller) => {
        const { lastEventId, wait, signal } = options;
        const after = lastEventId ? parseEventId(lastEventId, runId).position : 0;
        return streamOf(core, logger, await runs.follow(caller, runId, { after, wait }), { caller, signal, wait });
      }),
    cancel: (runId, options) => callAs(options, async (caller) => void (await runs.cancel(caller, runId))),
    undo: (runId, options) =>
      callAs(options, async (caller) => {
        const { reader, effects } = await pauses.undo(caller, runId, { idempotencyKey: options?.idempotencyKey });
        await endingOf(reader);
        return effects();
      }),
    callback: (token, body) =>
      callAs({}, () => callbacks.answer(token, parseRequest(callbackSchema, withNullAsText(asJson(body))))),
    runs: {
      list: (options) => callAs(options, async (caller) => shown(await runs.list(caller, queryOf(runsQuery, options)))),
      get: (id, options) =>
        callAs(options, async (caller) => shown(await runs.read(caller, id), queryOf(runQuery, options).files)),
      delete: (id, options) => callAs(options, (caller) => runs.delete(caller, id)),
      setFeedback: (id, given, options) =>
        callAs(options, async (caller) => {
          const feedback = parseRequest(feedbackSchema, asJson(given));
          await runs.setFeedback(caller, id, feedback);
          return feedback;
        }),
      deleteFeedback: (id, options) => callAs(options, (caller) => runs.setFeedback(caller, id)),
      token: (id, options) => callAs(options, (caller) => accounts.issueReadToken(caller, id)),
    },
    conversations: {
      list: (options) => callAs(options, (caller) => conversations.list(caller, queryOf(conversationsQuery, options))),
      get: (id, options) => callAs(options, (caller) => conversations.read(caller, id)),
      update: (id, patch, options) =>
        callAs(options, (caller) =>
          conversations.update(caller, id, parseRequest(conversationPatchSchema, asJson(patch))),
        ),
      delete: (id, options) => callAs(options, (caller) => conversations.delete(caller, id)),
      messages: (id, options) =>
        callAs(options, async (caller) => {
          const query = queryOf(messagesQuery, options);
          const branch = await conversations.branch(caller, id, query.leaf);
          return shown(await branch.messages(query), query.files);
        }),
      runs: (id, options) =>
        callAs(options, async (caller) => {
          const query = queryOf(branchRunsQuery, options);
          const branch = await conversations.branch(caller, id, query.leaf);
          return shown(await branch.runs(query), query.files);
        }),
      cancel: (id, options) => callAs(options, async (caller) => ({ run_ids: await conversations.cancel(caller, id) })),
      compact: (id, options) =>
        callAs(options, async (caller) => {
          const reader = await runs.followStarted(caller, await conversations.compact(caller, id), {});
          return streamOf(core, logger, reader, { caller, signal: options?.signal }).result();
        }),
    },
    files: {
      upload: (data, options) =>
        callAs(options, (caller) => {
          const bytes = data instanceof Uint8Array ? Readable.from([data]) : data;
          return files.upload(caller, { name: options.name, signal: options.signal, bytes });
        }),
      list: (options) => callAs(options, (caller) => files.list(caller, queryOf(filesQuery, options))),
      get: (id, options) => callAs(options, (caller) => files.read(caller, id)),
      content: (id, options) => callAs(options, async (caller) => (await files.content(caller, id)).bytes),
      delete: (id, options) => callAs(options, (caller) => files.delete(caller, id)),
    },
    connections: {
      list: (options) => callAs(options, (caller) => connections.list(caller)),
      begin: (name, options) => callAs(options, (caller) => connections.begin(caller, name)),
      finish: (url, options) => callAs(options, (caller) => connections.finish(caller, String(url))),
      delete: (name, options) => callAs(options, (caller) => connections.disconnect(caller, name)),
    },
    tools: (options) => callAs(options, async (caller) => structuredClone(await catalog.tools(caller))),
    models: (options) => callAs(options, (caller) => catalog.models(caller)),
    agents: (options) => callAs(options, (caller) => catalog.agents(caller)),
    me: (options) => callAs(options, (caller) => accounts.me(caller)),
    admin: adminEngine(runtime),
    usage: (options) => callAs(options, (caller) => accounts.usage(caller, queryOf(ownUsageQuery, options))),
    exportOwner: (options) =>
      callAs(options, (caller) => {
        queryOf(noQuery, options);
        return linesFor(owners.exportOwn(caller));
      }),
    deleteOwner: (options) =>
      callAs(options, (caller) => {
        // A mistyped `owner` would delete all that `local` has.
        queryOf(noQuery, options);
        return owners.deleteOwn(caller);
      }),
    close,
  };
}

function responseSchemaOf(schema: z.ZodType) {
  try {
    return jsonSchemaOf(schema);
  } catch (error) {
    throw new Refusal('invalid_request', `response_schema: ${messageOf(error)}`, { field: 'response_schema' });
  }
}
