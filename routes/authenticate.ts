import type { IncomingHttpHeaders } from 'node:http';
import type { Logger } from 'pino';
import { z } from 'zod';
import { describeIssues, explainIssue } from '../src/protocol/problems.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import { clock } from '../src/support/clock.ts';
import { asJson, isObject } from '../src/support/json.ts';
import { withinTime } from '../src/support/timers.ts';

const TIMEOUT_MS = 10_000;

/** What the requests of Node, Express and Fastify have in common. */
export interface HostRequest {
  headers: IncomingHttpHeaders;
  method?: string;
  url?: string;
}

/** Who is signed in. */
export interface SignedIn {
  owner: string;
  /** For tools, hooks and prompts. They are stored with the run. */
  claims?: object;
  roles?: readonly string[];
  /** Streams that follow a run close then. */
  expiresAt?: Date;
}

type Verdict = SignedIn | undefined | null | false | '';

export interface AuthenticateOption<Request = HostRequest> {
  /** Says whose a request is, in place of keys and JWTs. Nothing is a 401. */
  authenticate?(request: Request): Verdict | Promise<Verdict>;
}

export type Authenticate = NonNullable<AuthenticateOption['authenticate']>;

const signedInSchema = z.strictObject({
  // A user's id is often a number.
  owner: z.union([z.string().min(1).max(255), z.int().transform(String)]),
  claims: z.custom<object>(isObject, 'expected an object').nullish(),
  roles: z.array(z.string()).nullish(),
  expiresAt: z.date().nullish(),
});

/** `sign_in` tells a client that no key would help. */
const notSignedIn = () => new Refusal('unauthorized', 'You are not signed in.', { sign_in: true });

/** Asks the operator's `authenticate`. Whatever goes wrong, nobody is let in. */
export async function signedIn(authenticate: Authenticate, request: HostRequest, logger: Logger) {
  let verdict: unknown;
  try {
    verdict = await withinTime(authenticate(request), TIMEOUT_MS);
  } catch (error) {
    // As the errors of Fastify's plugins and of `http-errors` have it.
    const status = isObject(error) && (error.statusCode ?? error.status);
    if (status === 401) throw notSignedIn();
    if (status === 403) throw new Refusal('forbidden', 'You may not use this.');
    logger.error({ err: error }, 'authenticate failed');
    // A session store that is down must not look as if everyone had been signed out.
    throw new Refusal('auth_unavailable', 'Your sign-in cannot be checked just now. Try again.');
  }
  if (!verdict) throw notSignedIn();
  const { data, error } = signedInSchema.safeParse(verdict, { error: explainIssue });
  if (error)
    throw new Error(`authenticate must return { owner, claims?, roles? }: ${describeIssues(error.issues).join('; ')}`);
  const { owner, claims, roles, expiresAt } = data;
  if (expiresAt && expiresAt.getTime() <= clock.now()) throw notSignedIn();
  return { owner, claims: claims ? asJson(claims) : undefined, roles: roles ?? [], expiresAt: expiresAt?.getTime() };
}
