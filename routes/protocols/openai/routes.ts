import type { FastifyInstance, FastifyReply } from 'fastify';
import { parseRequest } from '../../../src/protocol/problems.ts';
import { header, type RouteContext } from '../../context.ts';
import { cancelOnDisconnect, STATUS_OF_FAILURE, waitForEnding } from '../../deliver.ts';
import { errorHandler } from '../../errors.ts';
import { streamRun } from '../stream.ts';
import { type Reading, takeTurn } from '../turn.ts';
import { CompletionChunks } from './chunks.ts';
import { CANCELLED, errorOf, finishReasonOf, headOf, messageOf, usageOf } from './completion.ts';
import { completionRequestSchema, turnOf } from './request.ts';

export function openAiRoutes(app: FastifyInstance, context: RouteContext): void {
  const { engine } = context;
  const options = { errorHandler: errorHandler(context, errorOf) };

  app.get('/v1/models', options, async ({ caller }) => {
    const agents = engine.menu.agents(caller).map(({ name }) => ({ id: name, owned_by: 'stepstream' }));
    const models = engine.menu.models(caller).map(({ id, provider }) => ({ id, owned_by: provider }));
    return { object: 'list', data: [...agents, ...models].map((each) => ({ ...each, object: 'model', created: 0 })) };
  });

  app.post('/v1/chat/completions', options, async (request, reply) => {
    const { caller } = request;
    const body = parseRequest(completionRequestSchema, request.body ?? {});
    const isAgent = engine.menu.agents(caller).some(({ name }) => name === body.model);
    const idempotencyKey = header(request, 'Idempotency-Key');
    const reading = await takeTurn(engine, caller, { ...turnOf(body, isAgent), idempotencyKey });
    if (!body.stream) return sendCompletion(context, reply, reading, body.model);
    const chunks = new CompletionChunks(reading, body.model, body.stream_options?.include_usage === true);
    return streamRun(context, reply, reading, chunks, 'cancel');
  });
}

async function sendCompletion(context: RouteContext, reply: FastifyReply, reading: Reading, model: string) {
  const { reader } = reading;
  const { state } = reader.feed;
  reply.header('x-run-id', state.id);
  cancelOnDisconnect(context, reply, reader);
  const { event, data } = await waitForEnding(reply, reader);
  if (event === 'error') {
    const status = STATUS_OF_FAILURE[data.code];
    // OpenAI's SDKs repeat a failed request by themselves, which would run its tools again.
    const mayRepeat = data.retryable && !state.steps.some(({ type }) => type === 'tool_call');
    reply.code(status).header('x-should-retry', String(mayRepeat));
    return errorOf({ code: data.code, message: data.content, status });
  }
  if (data.stop_reason === 'cancelled') {
    reply.code(409).header('x-should-retry', 'false');
    return errorOf(CANCELLED);
  }
  const choice = { index: 0, message: messageOf(data, reading), finish_reason: finishReasonOf(data), logprobs: null };
  return { ...headOf(state, model), object: 'chat.completion', choices: [choice], usage: usageOf(data.usage) };
}
