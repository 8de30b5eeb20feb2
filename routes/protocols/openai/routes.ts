import type { FastifyReply } from 'fastify';
import { type App, header, type RouteContext } from '../../context.ts';
import { cancelOnDisconnect, STATUS_OF_FAILURE, waitForEnding } from '../../deliver.ts';
import { foreignRefusals } from '../../errors.ts';
import { eventsOrJson, idempotencyKeyHeader, SCHEMAS } from '../../schemas.ts';
import { type Reading, startOrContinue } from '../continuation.ts';
import { tags } from '../fields.ts';
import { streamRun } from '../stream.ts';
import { CompletionChunks } from './chunks.ts';
import { CANCELLED, errorOf, finishReasonOf, headOf, messageOf, usageOf } from './completion.ts';
import { completionRequestSchema, requestOf } from './request.ts';

export function openAiRoutes(app: App, context: RouteContext): void {
  const { core } = context;
  const options = foreignRefusals(context, SCHEMAS.OpenAiError, errorOf);

  app.route({
    method: 'POST',
    url: '/v1/chat/completions',
    ...options,
    schema: {
      operationId: 'createChatCompletion',
      tags,
      summary: "Run a model or an agent, in OpenAI's protocol",
      headers: idempotencyKeyHeader,
      body: completionRequestSchema,
      response: { 200: eventsOrJson(SCHEMAS.ChatCompletionEvent, SCHEMAS.ChatCompletion) },
    },
    handler: async (request, reply) => {
      const { caller, body } = request;
      const agent = core.catalog.agents(caller).find(({ name }) => name === body.model);
      const idempotencyKey = header(request, 'Idempotency-Key');
      const reading = await startOrContinue(core, caller, { ...requestOf(body, agent), idempotencyKey });
      if (!body.stream) return sendCompletion(context, reply, reading, body.model);
      const chunks = new CompletionChunks(reading, body.model, body.stream_options?.include_usage === true);
      return streamRun(context, reply, reading, chunks, 'cancel');
    },
  });

  app.route({
    method: 'GET',
    url: '/v1/models',
    ...options,
    schema: {
      operationId: 'listOpenAiModels',
      tags,
      summary: "List agents and models, in OpenAI's protocol",
      response: { 200: SCHEMAS.OpenAiModelList },
    },
    handler: async ({ caller }) => {
      const agents = core.catalog.agents(caller).map(({ name }) => ({ id: name, owned_by: 'stepstream' }));
      const models = core.catalog.models(caller).map(({ id, provider }) => ({ id, owned_by: provider }));
      return { object: 'list', data: [...agents, ...models].map((each) => ({ ...each, object: 'model', created: 0 })) };
    },
  });
}

async function sendCompletion(context: RouteContext, reply: FastifyReply, reading: Reading, model: string) {
  const { reader } = reading;
  reply.header('x-run-id', reader.runId);
  cancelOnDisconnect(context, reply, reader);
  const { event, id, data } = await waitForEnding(reply, reader);
  if (event === 'error') {
    const status = STATUS_OF_FAILURE[data.code];
    // OpenAI's SDKs repeat a failed request by themselves, which would run its tools again.
    // An error without an id has not even ended the run.
    const mayRepeat = id !== undefined && data.retryable && !reader.steps().some(({ type }) => type === 'tool_call');
    reply.code(status).header('x-should-retry', String(mayRepeat));
    return errorOf({ code: data.code, message: data.content, status });
  }
  if (data.stop_reason === 'cancelled') {
    reply.code(409).header('x-should-retry', 'false');
    return errorOf(CANCELLED);
  }
  const choice = { index: 0, message: messageOf(data, reading), finish_reason: finishReasonOf(data), logprobs: null };
  return { ...headOf(reading, model), object: 'chat.completion', choices: [choice], usage: usageOf(data.usage) };
}
