import cors from '@fastify/cors';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import { quote } from '../src/support/text.ts';
import type { HttpSettings } from './context.ts';

const EXPOSED_HEADERS = [
  'X-Run-Id',
  'X-Request-Id',
  'Retry-After',
  'X-Should-Retry',
  'X-Ignored-Fields',
  'X-Resumable-Stream-Id',
];

/** CORS alone only hides the reply: a form on any site could still start a run. So other origins are refused. */
export function guardOrigins(app: FastifyInstance, settings: HttpSettings): void {
  const { corsOrigins: listed, authenticate } = settings;
  app.addHook('onRequest', (request, reply, done) => {
    const { origin } = request.headers;
    if (origin === undefined || listed.includes(origin) || isOwnPage(request, origin)) return done();
    const trust = trustOfHost(reply, origin, settings) ?? (listed.includes('*') ? 'without cookies' : undefined);
    if (trust === 'with cookies' || (trust && !(authenticate && hasBrowsersCredentials(request)))) {
      exposeHeaders(reply);
      return done();
    }
    const what = trust ? 'Requests with cookies' : 'Requests';
    done(new Refusal('origin_not_allowed', `${what} from ${quote(origin)} are not allowed. Add it to CORS_ORIGINS.`));
  });
  if (listed.length === 0) return;
  const shared = { methods: ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'], exposedHeaders: EXPOSED_HEADERS, maxAge: 600 };
  app.register(cors, {
    delegator: ({ headers: { origin = '' } }, done) =>
      done(
        null,
        authenticate && listed.includes(origin)
          ? { ...shared, origin: listed, credentials: true }
          : { ...shared, origin: listed.includes('*') ? '*' : listed },
      ),
  });
}

function isOwnPage({ headers }: FastifyRequest, origin: string): boolean {
  // The browser's own word holds even where a proxy has rewritten Host.
  const site = headers['sec-fetch-site'];
  return site ? site === 'same-origin' : origin.replace(/^https?:\/\//, '') === headers.host;
}

/**
 * What the CORS middleware of a server that we are mounted in has said of this origin.
 * Without auth it does not count: many hosts allow every site, because their own routes need a sign-in.
 */
function trustOfHost({ raw }: FastifyReply, origin: string, { auth, authenticate }: HttpSettings) {
  if (!auth && !authenticate) return undefined;
  const allowed = raw.getHeader('access-control-allow-origin');
  if (allowed === origin && raw.getHeader('access-control-allow-credentials') === 'true') return 'with cookies';
  return allowed === origin || allowed === '*' ? 'without cookies' : undefined;
}

/** What a browser adds by itself, whichever site has it send the request. */
const hasBrowsersCredentials = ({ headers }: FastifyRequest) =>
  headers.cookie !== undefined || /^(basic|digest|negotiate|ntlm) /i.test(headers.authorization ?? '');

/** A host's CORS middleware does not know which headers our clients read. */
function exposeHeaders(reply: FastifyReply): void {
  const name = 'access-control-expose-headers';
  reply.header(name, [reply.getHeader(name) ?? [], EXPOSED_HEADERS].flat().join(', '));
}
