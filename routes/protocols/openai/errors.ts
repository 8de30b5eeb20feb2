import type { FastifyReply } from 'fastify';
import type { Done, Ending, Step } from '../../../src/protocol/events.ts';
import type { Refusal } from '../../../src/protocol/refusal.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import type { RouteContext } from '../../context.ts';
import { STATUS_OF_FAILURE } from '../../deliver.ts';
import { foreignRefusals } from '../../errors.ts';
import { SCHEMAS } from '../../schemas.ts';
import type { Failure } from '../stream.ts';

// Errors as every route under /v1 spells them. SDKs repeat a request by themselves, and go by these to decide.

/** What the client calls each of this server's fields, where that differs. */
export type FieldNames = Record<string, string>;

export interface OpenAiFailure extends Failure {
  status: number;
  param?: string;
  /** Whether the same request may help, and is safe. */
  shouldRetry?: boolean;
  retryAfter?: number;
}

const CANCELLED: Failure = { code: 'cancelled', message: 'The run was cancelled.' };

const EMPTY: Failure = { code: 'empty_answer', message: 'The model gave no answer.' };

const STATUSES: Record<string, number> = { ...STATUS_OF_FAILURE, cancelled: 400, answer_withdrawn: 502 };

/** The only status that OpenAI's SDKs, the AI SDK and LangChain all leave alone. The last two ignore `X-Should-Retry`. */
export const NEVER_RETRIED = 400;

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  429: 'rate_limit_error',
};

export function errorOf({ code, message, status, param }: OpenAiFailure) {
  const type = ERROR_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'server_error');
  return { error: { message, type, param: param ?? null, code } };
}

/** The options of a route under /v1. `namesIn` is given the body, which may not be valid. */
export function openAiRefusals(context: RouteContext, namesIn: (body: unknown) => FieldNames = () => ({})) {
  return foreignRefusals(context, SCHEMAS.OpenAiError, (refusal, reply) => {
    // OpenAI's SDKs take a 409 for a lock that will soon be free.
    if (refusal.code === 'idempotency_mismatch') reply.header('x-should-retry', 'false');
    return errorOf(inClientsWords(refusal, namesIn(reply.request.body)));
  });
}

function inClientsWords({ code, message, status, details }: Refusal, names: FieldNames): OpenAiFailure {
  const place = code === 'unknown_model' || code === 'unknown_agent' ? 'model' : placeIn(details);
  const [field = ''] = place?.split(/[.[]/) ?? [];
  const renamed = (text: string) => (Object.hasOwn(names, field) ? text.replace(field, `${names[field]}`) : text);
  return { code, status, message: renamed(message), param: place && renamed(place) };
}

function placeIn({ field, problems }: Refusal['details']): string | undefined {
  if (typeof field === 'string') return field;
  return Array.isArray(problems) ? /^([\w.[\]]+): /.exec(problems[0])?.[1] : undefined;
}

export const isAnswer = (ending: Ending, reading: Reading): ending is Extract<Ending, { event: 'done' }> =>
  ending.event === 'done' && !whyNoAnswer(ending.data, reading);

/** A run can end well, and still leave nothing that these protocols could call an answer. */
export function whyNoAnswer({ stop_reason }: Done, reading: Reading): Failure | undefined {
  if (stop_reason === 'cancelled') return CANCELLED;
  if (stop_reason !== 'empty' || !hasCalledServerTool(reading)) return undefined;
  const hasText = (step: Step) => step.type === 'text' && step.status !== 'discarded' && /\S/.test(step.content);
  return reading.reader.steps().some((step) => reading.isNew(step) && hasText(step)) ? undefined : EMPTY;
}

/** For an ending that is no answer. */
export function failureOfEnding({ event, id, data }: Ending, reading: Reading, names: FieldNames = {}): OpenAiFailure {
  if (event === 'done') return failureOf(whyNoAnswer(data, reading) ?? CANCELLED, reading);
  const failure = failureOf({ code: data.code, message: data.content }, reading, names, id !== undefined);
  return { ...failure, shouldRetry: failure.shouldRetry && data.retryable, retryAfter: data.retry_after };
}

/** For an error inside a stream too: the AI SDK repeats a request whose stream fails before any text. */
export function failureOf(
  { code, message }: Failure,
  reading: Reading,
  names: FieldNames = {},
  hasEnded = code !== 'internal' && code !== 'store_unavailable',
): OpenAiFailure {
  const { reader } = reading;
  const failure = { code, status: STATUSES[code] ?? 500, ...wordsFor({ code, message }, names) };
  // A run that this server can no longer follow goes on elsewhere.
  const mayHaveEffects = hasCalledServerTool(reading) || (!hasEnded && reader.outline.hasServerTools);
  if (failure.status === NEVER_RETRIED || failure.status === 403) return failure;
  if (!mayHaveEffects) return { ...failure, shouldRetry: hasEnded };
  return {
    ...failure,
    status: NEVER_RETRIED,
    // In a stream, the AI SDK retries any code that has `rate_limit` in it.
    code: code === 'rate_limited' ? 'provider_busy' : code,
    message: `${failure.message} The agent's tools may have run, so see run ${reader.runId} before you ask again.`,
  };
}

function wordsFor({ code, message }: Failure, names: FieldNames): { message: string; param?: string } {
  const { messages = 'messages', response_schema = 'response_schema' } = names;
  switch (code) {
    case 'context_overflow':
      // Frameworks look for these words, and then shorten their history.
      return { message: `The input exceeds the context window (context_length_exceeded). ${message}`, param: messages };
    case 'invalid_output':
      return { message: message.replace('response_schema', response_schema), param: response_schema };
    case 'max_iterations':
      return {
        message: message.replace('Raise max_iterations, or set', "Raise the agent's max_iterations, or set its"),
      };
    default:
      return { message };
  }
}

function hasCalledServerTool({ reader, isNew }: Reading): boolean {
  const { clientTools } = reader.outline;
  const calls = reader.steps().flatMap((step) => (step.type === 'tool_call' && isNew(step) ? step : []));
  return calls.some(({ status, name }) => status !== 'discarded' && !clientTools.includes(name));
}

/** Sets the status and the headers, and returns the body. */
export function replyWithFailure(reply: FastifyReply, failure: OpenAiFailure) {
  const { status, shouldRetry = false, retryAfter = 1 } = failure;
  reply.code(status).header('x-should-retry', String(shouldRetry));
  if (shouldRetry && (status === 429 || status === 503 || failure.retryAfter)) reply.header('retry-after', retryAfter);
  return errorOf(failure);
}
