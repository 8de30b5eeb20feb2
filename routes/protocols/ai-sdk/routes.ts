import type { FastifyInstance, FastifyReply } from 'fastify';
import type { Engine } from '../../../src/engine.ts';
import type { Delivery } from '../../../src/protocol/chat-request.ts';
import { parseRequest } from '../../../src/protocol/problems.ts';
import type { Caller } from '../../../src/runs/caller.ts';
import { ROOT } from '../../../src/store/turns.ts';
import { type JsonObject, valueAt } from '../../../src/support/json.ts';
import type { RouteContext } from '../../context.ts';
import { errorHandler } from '../../errors.ts';
import { streamRun } from '../stream.ts';
import { findRun, type Reading, replay, takeTurn } from '../turn.ts';
import { UiChunks } from './chunks.ts';
import { extendsAnswer, labelOf, turnOf, type UiRequest, uiRequestSchema } from './request.ts';

type ByChat = { Params: { chat: string } };

export function aiSdkRoutes(app: FastifyInstance, context: RouteContext): void {
  const { engine } = context;
  // The client makes a refusal's body its error's message.
  const options = { errorHandler: errorHandler(context, ({ message }) => message) };

  const send = (reply: FastifyReply, reading: Reading, isNewMessage: boolean, { on_disconnect }: Delivery = {}) => {
    reply.header('x-vercel-ai-ui-message-stream', 'v1');
    streamRun(context, reply, reading, new UiChunks(reading.reader.feed.state, isNewMessage), on_disconnect);
  };

  app.post<{ Body?: JsonObject }>('/ai-sdk/chat', options, async ({ caller, body: fields = {} }, reply) => {
    const body = parseRequest(uiRequestSchema, fields);
    const turn = turnOf(body, fields);
    const { request } = turn;
    if (request.conversation_id !== undefined) request.parent_message_id ??= await branchPoint(engine, caller, body);
    send(reply, await takeTurn(engine, caller, turn), !extendsAnswer(body), request);
  });

  app.get<ByChat>(
    '/ai-sdk/chat/:chat/stream',
    { ...options, exposeHeadRoute: false },
    async ({ caller, params }, reply) => {
      const runId = await engine.runs.latest(caller, labelOf(params.chat));
      if (runId === undefined) return reply.code(204).send();
      send(reply, await replay(engine, caller, runId), true);
    },
  );

  app.post<ByChat>('/ai-sdk/chat/:chat/stop', options, async ({ caller, params }, reply) => {
    const runId = await engine.runs.latest(caller, labelOf(params.chat));
    if (runId !== undefined) await engine.runs.cancel(caller, runId);
    return reply.code(204).send();
  });
}

/** In a stored conversation, an edit or a regenerate branches off after the last answer that the client has kept. */
async function branchPoint(engine: Engine, caller: Caller, body: UiRequest): Promise<string | undefined> {
  const rewinds = body.trigger === 'regenerate-message' || (body.messageId !== undefined && !extendsAnswer(body));
  if (!rewinds) return undefined;
  const kept = body.messages.findLast(({ role }) => role === 'assistant');
  if (!kept) return ROOT;
  const runId = valueAt(kept.metadata, ['run_id']);
  return typeof runId === 'string' ? (await findRun(engine, caller, runId))?.message_id : undefined;
}
