import type { FastifyReply } from 'fastify';
import type { Reading } from '../../../src/service/leg-reading.ts';
import type { App, RouteContext } from '../../context.ts';
import { cancelOnDisconnect, waitForEnding } from '../../deliver.ts';
import { eventsOrJson, idempotencyKeyHeader, SCHEMAS } from '../../schemas.ts';
import { tags } from '../fields.ts';
import { takeOnce } from '../retries.ts';
import { streamRun } from '../stream.ts';
import { CompletionChunks } from './chunks.ts';
import { completionOf } from './completion.ts';
import { failureOfEnding, isAnswer, openAiRefusals, replyWithFailure } from './errors.ts';
import { endingBeforeOutput } from './late-status.ts';
import { modelRoutes } from './models.ts';
import { type CompletionRequest, completionRequestSchema, fieldNamesIn, requestOf } from './request.ts';
import { nameIgnoredSettings } from './settings.ts';

export function openAiRoutes(app: App, context: RouteContext): void {
  modelRoutes(app, context);

  app.route({
    method: 'POST',
    url: '/v1/chat/completions',
    ...openAiRefusals(context, fieldNamesIn),
    schema: {
      operationId: 'createChatCompletion',
      tags,
      summary: "Run a model or an agent, in OpenAI's protocol",
      headers: idempotencyKeyHeader,
      body: completionRequestSchema,
      response: { 200: eventsOrJson(SCHEMAS.ChatCompletionEvent, SCHEMAS.ChatCompletion) },
    },
    handler: async (request, reply) => {
      const { body } = request;
      const reading = await takeOnce(context, reply, requestOf(context, reply, body));
      reply.header('x-run-id', reading.reader.runId);
      cancelOnDisconnect(context, reply, reading.reader);
      return body.stream ? streamCompletion(context, reply, reading, body) : sendCompletion(reply, reading, body);
    },
  });
}

async function streamCompletion(context: RouteContext, reply: FastifyReply, reading: Reading, body: CompletionRequest) {
  const chunks = new CompletionChunks(reading, body);
  const ending = await endingBeforeOutput(context, reply, reading, (step) => chunks.sends(step));
  nameIgnoredSettings(reply, reading, fieldNamesIn(body));
  if (!ending || isAnswer(ending, reading)) return streamRun(context, reply, reading, chunks, 'continue');
  return replyWithFailure(reply, failureOfEnding(ending, reading, fieldNamesIn(body)));
}

async function sendCompletion(reply: FastifyReply, reading: Reading, body: CompletionRequest) {
  const ending = await waitForEnding(reply, reading.reader);
  nameIgnoredSettings(reply, reading, fieldNamesIn(body));
  if (isAnswer(ending, reading)) return completionOf(ending.data, reading, body);
  return replyWithFailure(reply, failureOfEnding(ending, reading, fieldNamesIn(body)));
}
