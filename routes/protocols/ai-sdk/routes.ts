import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { type Delivery, ROOT } from '../../../src/protocol/chat-request.ts';
import { valueAt } from '../../../src/support/json.ts';
import type { App, RouteContext } from '../../context.ts';
import { foreignRefusals } from '../../errors.ts';
import { events, noContent, SCHEMAS } from '../../schemas.ts';
import { findRun, type Reading, replay, startOrContinue } from '../continuation.ts';
import { tags } from '../fields.ts';
import { streamRun } from '../stream.ts';
import { UiChunks } from './chunks.ts';
import { extendsAnswer, labelOf, requestOf, type UiRequest, uiRequestSchema } from './request.ts';

const byChat = z.object({ chat: z.string().describe('The `id` that useChat sends.') });

export function aiSdkRoutes(app: App, context: RouteContext): void {
  const { core } = context;
  // The client makes a refusal's body its error's message.
  const options = foreignRefusals(context, 'text/plain', ({ message }) => message);

  const send = (reply: FastifyReply, reading: Reading, isNewMessage: boolean, { on_disconnect }: Delivery = {}) => {
    reply.header('x-vercel-ai-ui-message-stream', 'v1');
    streamRun(context, reply, reading, new UiChunks(reading.reader, isNewMessage), on_disconnect);
  };

  app.route({
    method: 'POST',
    url: '/ai-sdk/chat',
    ...options,
    schema: {
      operationId: 'sendUiMessages',
      tags,
      summary: "Start or continue a run, for the AI SDK's useChat",
      body: uiRequestSchema,
      response: { 200: events(SCHEMAS.ProtocolObject) },
    },
    handler: async ({ caller, body }, reply) => {
      const asked = requestOf(body);
      const { request } = asked;
      if (request.conversation_id !== undefined) request.parent_message_id ??= await branchPoint(core, caller, body);
      send(reply, await startOrContinue(core, caller, asked), !extendsAnswer(body), request);
    },
  });

  app.route({
    method: 'GET',
    url: '/ai-sdk/chat/:chat/stream',
    ...options,
    exposeHeadRoute: false,
    schema: {
      operationId: 'resumeUiStream',
      tags,
      summary: "Replay and follow a chat's unfinished run",
      params: byChat,
      response: { 200: events(SCHEMAS.ProtocolObject), 204: noContent('You have no unfinished run in that chat.') },
    },
    handler: async ({ caller, params }, reply) => {
      const [runId] = await core.runs.labelled(caller, labelOf(params.chat));
      if (runId === undefined) return reply.code(204).send();
      send(reply, await replay(core, caller, runId), true);
    },
  });

  app.route({
    method: 'POST',
    url: '/ai-sdk/chat/:chat/stop',
    ...options,
    schema: {
      operationId: 'stopUiChat',
      tags,
      summary: "Cancel a chat's unfinished runs",
      params: byChat,
      response: { 204: noContent('Cancelled, if you had any.') },
    },
    handler: async ({ caller, params }, reply) => {
      await core.runs.cancelEach(caller, await core.runs.labelled(caller, labelOf(params.chat)));
      return reply.code(204).send();
    },
  });
}

/** In a stored conversation, an edit or a regenerate branches off after the last answer that the client has kept. */
async function branchPoint(core: Core, caller: Caller, body: UiRequest): Promise<string | undefined> {
  const rewinds = body.trigger === 'regenerate-message' || (body.messageId !== undefined && !extendsAnswer(body));
  if (!rewinds) return undefined;
  const kept = body.messages.findLast(({ role }) => role === 'assistant');
  if (!kept) return ROOT;
  const runId = valueAt(kept.metadata, ['run_id']);
  const run = typeof runId === 'string' ? await findRun(core, caller, runId) : undefined;
  // An unfinished run has stored no answer yet. This request cancels it, and then follows what it leaves.
  return run?.status === 'running' || run?.status === 'paused' ? undefined : run?.message_id;
}
