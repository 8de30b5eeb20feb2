import type { FastifyRequest } from 'fastify';
import { NEVER_RETRIED, type OpenAiFailure } from '../openai/errors.ts';

// Codex sends a request again whenever its stream fails or ends early, unless the failure has one of a few codes.

export const isCodex = ({ headers }: FastifyRequest): boolean => /^codex/i.test(headers['user-agent'] ?? '');

/** The failure under a code that stops Codex, if its request is not to be repeated. */
export function finalForCodex(failure: OpenAiFailure): OpenAiFailure | undefined {
  if (failure.status !== NEVER_RETRIED && failure.status !== 403) return undefined;
  return { ...failure, code: failure.code === 'context_overflow' ? 'context_length_exceeded' : 'invalid_prompt' };
}
