import { OAuthError } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { describeIssues } from '../../../src/protocol/problems.ts';
import { messageOf } from '../../../src/support/errors.ts';
import { head } from '../../../src/support/text.ts';

const MAX_REASON_CHARS = 500;

/** The SDK gives `server_error` to any answer that is no OAuth error. */
const TRANSIENT = /server|internal|fatal|unavailable|timeout|rate_?limit|too_many|slow_down/;

/** What a token endpoint's refusal is about. Few servers keep to `invalid_grant` for a dead refresh token. */
export function faultIn(error: unknown): 'grant' | 'client' | undefined {
  if (!(error instanceof OAuthError)) return undefined;
  if (/refresh.token/i.test(error.message)) return 'grant';
  if (error.code.includes('client')) return 'client';
  return TRANSIENT.test(error.code) ? undefined : 'grant';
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
