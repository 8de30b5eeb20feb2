import { OAuthError } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { describeIssues } from '../../../src/protocol/problems.ts';
import { messageOf } from '../../../src/support/errors.ts';
import { head } from '../../../src/support/text.ts';

const MAX_REASON_CHARS = 500;

const REFUSALS = {
  // The second is GitHub's word for it.
  grant: ['invalid_grant', 'bad_refresh_token'],
  client: ['invalid_client', 'unauthorized_client'],
};

export function isRefusalOf(error: unknown, what: keyof typeof REFUSALS): boolean {
  return error instanceof OAuthError && REFUSALS[what].includes(error.code);
}

/** Why a flow failed, for a person or a model. */
export function reasonOf(error: unknown): string {
  return head(wordsFor(error), MAX_REASON_CHARS).replace(/\.$/, '');
}

function wordsFor(error: unknown): string {
  // Its message would quote the answer, which may hold a token.
  if (error instanceof SyntaxError) return 'its answer is not JSON';
  if (error instanceof z.core.$ZodError) return `its answer is malformed (${describeIssues(error.issues).join('; ')})`;
  if (!(error instanceof OAuthError)) return messageOf(error);
  const status = /^(HTTP \d+): Invalid OAuth error response/.exec(error.message)?.[1];
  if (status) return `it answered ${status}`;
  return `it refused with ${error.code}${error.message === error.code ? '' : ` (${error.message})`}`;
}
