import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import type { Delivery } from '../../../src/protocol/chat-request.ts';
import { FROM_THE_START, type Reading } from '../../../src/service/leg-reading.ts';
import type { App, RouteContext } from '../../context.ts';
import { noteDelivery } from '../../deliver.ts';
import { foreignRefusals } from '../../errors.ts';
import { events, noContent, SCHEMAS } from '../../schemas.ts';
import { tags } from '../fields.ts';
import { findRun } from '../find-run.ts';
import { inClientsWords } from '../front-end.ts';
import { streamRun } from '../stream.ts';
import { branchPoint } from './branch-point.ts';
import { type ChunkOptions, UiChunks } from './chunks.ts';
import { abandonedCalls, extendedAnswer, labelOf, requestOf, translate, uiRequestSchema } from './request.ts';

const byChat = z.object({ chat: z.string().describe('The `id` that useChat sends.') });

const resumeQuery = z.object({
  reset_step: z.enum(['true', 'false']).optional().describe('The client knows `reset-step`.'),
});

export function aiSdkRoutes(app: App, context: RouteContext): void {
  const { core } = context;
  // The client makes a refusal's body its error's message.
  const options = foreignRefusals(context, 'text/plain', ({ message }) => message);

  const send = (reply: FastifyReply, reading: Reading, how: ChunkOptions, { on_disconnect }: Delivery = {}) => {
    const { reader } = reading;
    // assistant-ui keeps the second until it has read the end, and resumes by it.
    reply.headers({ 'x-vercel-ai-ui-message-stream': 'v1', 'x-resumable-stream-id': reader.runId });
    noteDelivery(context, reply, reader);
    streamRun(context, reply, reading, new UiChunks(reader, how), on_disconnect);
  };

  const resume = async (reply: FastifyReply, runId: string | undefined, query: z.output<typeof resumeQuery>) => {
    if (runId === undefined) return reply.code(204).send();
    send(reply, await replay(core, reply.request.caller, runId), { resetsSteps: query.reset_step === 'true' });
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
      const translation = translate(body);
      await inClientsWords(translation, async () => {
        const asked = requestOf(body, translation);
        const { request } = asked;
        if (request.conversation_id !== undefined) request.parent_message_id ??= await branchPoint(core, caller, body);
        const how = {
          extendsAnswer: extendedAnswer(body) !== undefined,
          resetsSteps: body.reset_step,
          abandonedCalls: abandonedCalls(body),
        };
        send(reply, await core.legs.take(caller, asked), how, request);
      });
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
      summary: "Replay and follow a chat's last run, unless a client has read it to its end",
      params: byChat,
      querystring: resumeQuery,
      response: { 200: events(SCHEMAS.ProtocolObject), 204: noContent('That chat has nothing to resume.') },
    },
    handler: async ({ caller, params, query }, reply) =>
      resume(reply, await core.runs.undelivered(caller, labelOf(params.chat)), query),
  });

  app.route({
    method: 'GET',
    url: '/ai-sdk/runs/:run/stream',
    ...options,
    exposeHeadRoute: false,
    schema: {
      operationId: 'replayUiStream',
      tags,
      summary: "Replay and follow a run as the AI SDK's stream",
      params: z.object({ run: z.string() }),
      querystring: resumeQuery,
      response: { 200: events(SCHEMAS.ProtocolObject), 204: noContent('You have no such run.') },
    },
    handler: async ({ caller, params, query }, reply) =>
      resume(reply, (await findRun(core, caller, params.run))?.id, query),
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

/** A whole run, with all its legs. The stream ends when the caller's token does. */
async function replay({ runs }: Core, caller: Caller, runId: string): Promise<Reading> {
  const reader = await runs.follow(caller, runId, FROM_THE_START);
  return { reader, leg: 0, createdAt: reader.outline.createdAt, isNew: () => true };
}
