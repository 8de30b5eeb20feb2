import {
  type InputRequiredResult,
  isInputRequiredResult,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/client';
import { z } from 'zod';
import { isObject } from '../../src/support/json.ts';
import { backoff, sleep } from '../../src/support/timers.ts';
import { type Question, type QuestionAnswer, Suspension } from '../../src/tools/question.ts';
import type { CallContext } from '../../src/tools/tool.ts';
import { Challenged } from './oauth/credentials.ts';

/** The rests before a request is sent again to a server that asks for nothing but that. */
const FIRST_REST_MS = 100;
const MAX_REST_MS = 2000;

/** Servers go beyond the protocol's few kinds of field, so this holds them only to what a form is drawn from. */
const choices = z.array(z.looseObject({})).optional();
const fieldSchema = z.looseObject({ enum: z.array(z.unknown()).optional(), oneOf: choices, anyOf: choices });
const formSchema = z.looseObject({
  properties: z.record(z.string(), fieldSchema.extend({ items: fieldSchema.optional() })).optional(),
  required: z.array(z.string()).optional(),
});

const paramsSchema = z.union([
  z.object({ mode: z.literal('url'), message: z.string(), url: z.string() }),
  z.object({ mode: z.literal('form').optional(), message: z.string(), requestedSchema: formSchema }),
]);

/** What a request that is sent again has beside its own parameters. */
export interface Retry {
  inputResponses?: Record<string, QuestionAnswer>;
  requestState?: string;
}

/** The questions of one of the server's replies, as a call keeps them while it waits. */
interface Round {
  /** The resource that was being read. A call may read several. */
  uri?: string;
  /** By the server's key. The first is the one being asked. */
  unanswered: [string, Question][];
  /** Absent where the server only wants the same request again. */
  retry?: Retry;
}

export function questionOf(params: unknown): Question {
  const { data } = paramsSchema.safeParse(params);
  if (!data) throw new Error('The MCP server asked a question that is neither a form nor a link.');
  if (data.mode === 'url') return { kind: 'sign_in', url: data.url, message: data.message };
  // The protocol cannot carry a value that the form did not ask for.
  return { kind: 'input', message: data.message, schema: { ...data.requestedSchema, additionalProperties: false } };
}

/**
 * Sends a request that the server may end with questions: by `input_required` in the 2026 era, or by error -32042
 * before it. The call is suspended for each question, and the request is sent again once all have their answers.
 */
export async function withAnswers<Result>(
  { resumed, signal }: CallContext,
  uri: string | undefined,
  send: (retry?: Retry) => Promise<Result | InputRequiredResult>,
): Promise<Result> {
  const left = resumed && isRound(resumed.state) && resumed.state.uri === uri ? resumed.state : undefined;
  let round = left && resumed && answered(left, resumed.answer);
  for (let rests = 0; ; ) {
    const [, question] = round?.unanswered[0] ?? [];
    if (question)
      throw new Suspension(question, { state: { ...round, uri }, hearsRefusal: round?.retry !== undefined });
    try {
      const result = await send(round?.retry);
      if (!isInputRequiredResult(result)) return result;
      round = roundOf(result);
      if (round.unanswered.length === 0) await sleep(backoff(rests++, FIRST_REST_MS, MAX_REST_MS), { signal });
    } catch (error) {
      // The server may have begun its work, which must not begin again after the sign-in.
      if (error instanceof Challenged && rests > 0)
        error.reached = { state: { ...round, uri }, answer: { action: 'accept' } };
      if (!asksForVisit(error)) throw error;
      round = { unanswered: error.elicitations.map((params, at) => [String(at), questionOf(params)]) };
    }
  }
}

const asksForVisit = (error: unknown): error is UrlElicitationRequiredError =>
  error instanceof UrlElicitationRequiredError && Array.isArray(error.elicitations) && error.elicitations.length > 0;

const isRound = (state: unknown): state is Round => isObject(state) && Array.isArray(state.unanswered);

function roundOf({ inputRequests = {}, requestState }: InputRequiredResult): Round {
  const unanswered = Object.entries(inputRequests).map(([key, request]): [string, Question] => {
    if (request?.method === 'elicitation/create') return [key, questionOf(request.params)];
    throw new Error(`The MCP server asked for ${request?.method}, which Stepstream does not offer.`);
  });
  return { unanswered, retry: { requestState } };
}

/** Whoever has closed one question is not shown the rest. */
function answered({ unanswered, retry }: Round, answer: QuestionAnswer): Round {
  if (unanswered.length === 0) return { unanswered, retry };
  const count = answer.action === 'cancel' ? unanswered.length : 1;
  const given = Object.fromEntries(unanswered.slice(0, count).map(([key]) => [key, answer]));
  return {
    unanswered: unanswered.slice(count),
    retry: retry && { ...retry, inputResponses: { ...retry.inputResponses, ...given } },
  };
}
